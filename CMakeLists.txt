cmake_minimum_required(VERSION 3.20)
project(viewfold LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT APPLE)
  set(all_variants baseline avx2 avx512)
else()
  set(all_variants baseline)
endif()
set(VIEWFOLD_VARIANTS "${all_variants}" CACHE STRING "Instruction sets to build the core for")
option(VIEWFOLD_OPENMP "Use OpenMP where the compiler has it" ON)
option(VIEWFOLD_WERROR "Treat compiler warnings as errors" OFF)
option(VIEWFOLD_SANITIZE "Build with ASan, UBSan and Eigen's assertions" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
if(VIEWFOLD_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()

if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  set(flags_avx2 -march=x86-64-v3)
  set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

function(viewfold_module name)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  if(MSVC)
    target_compile_options(${name} PRIVATE /W3 /utf-8 /bigobj)
  else()
    # GCC warns about its own AVX-512 headers, and about SIMD types as template arguments.
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-math-errno
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -Wno-ignored-attributes>
      $<$<BOOL:${VIEWFOLD_WERROR}>:-Werror>)
  endif()
  if(VIEWFOLD_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE ${sanitizers} -O1 -g1 -UNDEBUG)
    target_link_options(${name} PRIVATE ${sanitizers})
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # A shared template instance could otherwise bind to a variant that this CPU cannot run.
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cpp/bindings/exports.map")
  endif()
  install(TARGETS ${name} DESTINATION viewfold)
endfunction()

viewfold_module(_cpu cpp/bindings/cpu.cpp)

file(GLOB core_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpu\\.cpp$")

# One module for each instruction set: in a single binary the linker would mix them.
foreach(variant IN LISTS VIEWFOLD_VARIANTS)
  set(core _core_${variant})
  viewfold_module(${core} ${core_sources})
  target_include_directories(${core} PRIVATE cpp)
  target_include_directories(${core} SYSTEM PRIVATE cpp/third_party/eigen)
  target_compile_definitions(${core} PRIVATE EIGEN_DONT_PARALLELIZE)
  set_property(SOURCE cpp/bindings/module.cpp PROPERTY COMPILE_DEFINITIONS
    "VIEWFOLD_MODULE=$<TARGET_PROPERTY:NAME>")
  target_compile_options(${core} PRIVATE ${flags_${variant}})
  if(VIEWFOLD_OPENMP AND OpenMP_CXX_FOUND)
    target_link_libraries(${core} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endforeach()
