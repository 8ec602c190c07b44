if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  set(flags_avx2 -march=x86-64-v3)
  set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

# One compiler may take two gigabytes. Ninja runs no more at once than the memory and cores allow.
cmake_host_system_information(RESULT megabytes QUERY TOTAL_PHYSICAL_MEMORY)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR jobs "${megabytes} / 2500")
if(jobs GREATER cores)
  set(jobs ${cores})
endif()
if(jobs LESS 1)
  set(jobs 1)
endif()
set_property(GLOBAL APPEND PROPERTY JOB_POOLS compilers=${jobs})
set(CMAKE_JOB_POOL_COMPILE compilers)

# pip unpacks pybind11 in a new place for each build, which would put every object out of date.
# This copy has one path, and a header's time changes only if its content does.
set(pybind11_copy "${PROJECT_BINARY_DIR}/include")
file(GLOB_RECURSE headers RELATIVE "${pybind11_INCLUDE_DIR}" "${pybind11_INCLUDE_DIR}/pybind11/*.h")
foreach(header IN LISTS headers)
  configure_file("${pybind11_INCLUDE_DIR}/${header}" "${pybind11_copy}/${header}" COPYONLY)
endforeach()

function(viewfold_options name)
  if(MSVC)
    target_compile_options(${name} PRIVATE /W3 /utf-8 /bigobj)
  else()
    # GCC warns about its own AVX-512 headers, and about SIMD types as template arguments. In a
    # unity build, it also takes each source file for a header with an unnamed namespace.
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-math-errno
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -Wno-ignored-attributes
                               -Wno-subobject-linkage>
      $<$<BOOL:${VIEWFOLD_WERROR}>:-Werror>)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC otherwise spends a sixth of its time collecting garbage. The unit is a kilobyte.
    target_compile_options(${name} PRIVATE --param=ggc-min-heapsize=1200000)
  endif()
  if(VIEWFOLD_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE ${sanitizers} -O1 -g1 -UNDEBUG)
    target_link_options(${name} PRIVATE ${sanitizers})
  endif()
endfunction()

function(viewfold_module name)
  Python_add_library(${name} MODULE WITH_SOABI ${ARGN})
  viewfold_options(${name})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # A shared template instance could otherwise bind to a variant that this CPU cannot run.
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/bindings/exports.map")
  endif()
  install(TARGETS ${name} DESTINATION viewfold)
endfunction()

viewfold_module(_cpu bindings/cpu.cpp)

# Code that uses Eigen. With one alignment for all instruction sets, their matrices are compatible.
function(viewfold_objects name)
  add_library(${name} OBJECT ${ARGN})
  viewfold_options(${name})
  target_include_directories(${name} PRIVATE .)
  target_include_directories(${name} SYSTEM PRIVATE third_party/eigen)
  target_compile_definitions(${name} PRIVATE
    EIGEN_DONT_PARALLELIZE EIGEN_MAX_ALIGN_BYTES=64 EIGEN_MAX_STATIC_ALIGN_BYTES=64)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${VIEWFOLD_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.cpp)
list(REMOVE_ITEM core_sources bindings/cpu.cpp)

# Most of a build goes on instantiating Eigen's templates, so files that are compiled as one share
# that work. A name in an unnamed namespace must therefore be unique in its group.
foreach(source IN LISTS core_sources)
  if(source MATCHES "^bindings/")
    set(group bindings)
    list(APPEND binding_sources ${source})
  elseif(source MATCHES "^(graph|concepts)/")
    set(group clustering)
  else()
    set(group classifying)
  endif()
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
endforeach()
list(REMOVE_ITEM core_sources ${binding_sources})

if(VIEWFOLD_STAND_IN)
  get_filename_component(replaced "${VIEWFOLD_STAND_IN}" NAME)
  list(FILTER core_sources EXCLUDE REGEX "/${replaced}$")
  list(APPEND core_sources "${VIEWFOLD_STAND_IN}")
  set_property(SOURCE "${VIEWFOLD_STAND_IN}" PROPERTY INCLUDE_DIRECTORIES
    "${pybind11_copy}" ${Python_INCLUDE_DIRS})
endif()

# The bindings only check and convert, so all variants share one build of them for the baseline.
viewfold_objects(bindings ${binding_sources})
target_include_directories(bindings SYSTEM PRIVATE "${pybind11_copy}")
target_link_libraries(bindings PRIVATE Python::Module)
if(NOT MSVC AND NOT VIEWFOLD_SANITIZE)
  target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# One module for each instruction set: in a single binary the linker would mix them.
foreach(variant IN LISTS VIEWFOLD_VARIANTS)
  set(core core_${variant})
  viewfold_objects(${core} ${core_sources})
  target_compile_options(${core} PRIVATE ${flags_${variant}})

  # The linker keeps the first copy of a template instance, so the variant's objects come first.
  configure_file(bindings/variant.cpp.in ${core}.cpp @ONLY)
  viewfold_module(_${core} "${CMAKE_CURRENT_BINARY_DIR}/${core}.cpp"
    $<TARGET_OBJECTS:${core}> $<TARGET_OBJECTS:bindings>)
  if(VIEWFOLD_OPENMP AND OpenMP_CXX_FOUND)
    target_link_libraries(${core} PRIVATE OpenMP::OpenMP_CXX)
    target_link_libraries(_${core} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endforeach()
