if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  set(flags_avx2 -march=x86-64-v3)
  set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
  # Beside avx2, the baseline serves only very old CPUs, and is not worth the time that -O3 takes.
  if("avx2" IN_LIST VIEWFOLD_VARIANTS AND NOT VIEWFOLD_SANITIZE)
    set(flags_baseline $<$<CONFIG:Release>:-O2>)
  endif()
endif()

if(VIEWFOLD_OPENMP AND OpenMP_CXX_FOUND)
  set(openmp OpenMP::OpenMP_CXX)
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
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-math-errno -pipe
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

# Compiles the sources of some folders as one file. Most of a build goes on instantiating Eigen's
# templates, and they then share that work. So a name in an unnamed namespace must be unique among
# them.
function(viewfold_objects name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/cpu\\.cpp$")
  if(VIEWFOLD_STAND_IN)
    get_filename_component(replaced "${VIEWFOLD_STAND_IN}" NAME)
    list(TRANSFORM sources REPLACE "^.*/${replaced}$" "${VIEWFOLD_STAND_IN}")
    set_property(SOURCE "${VIEWFOLD_STAND_IN}" PROPERTY INCLUDE_DIRECTORIES
      "${pybind11_copy}" ${Python_INCLUDE_DIRS})
  endif()
  add_library(${name} OBJECT ${sources})
  viewfold_options(${name})
  target_include_directories(${name} PRIVATE .)
  target_include_directories(${name} SYSTEM PRIVATE third_party/eigen)
  # With one alignment for all instruction sets, the bindings can hold any variant's matrices.
  target_compile_definitions(${name} PRIVATE
    EIGEN_DONT_PARALLELIZE EIGEN_MAX_ALIGN_BYTES=64 EIGEN_MAX_STATIC_ALIGN_BYTES=64)
  target_link_libraries(${name} PRIVATE ${openmp})
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD ${VIEWFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Ninja starts these in order. With the slowest first, no core is left idle at the end.
set(classifying_folders linalg parallel rows lwdr)
set(clustering_folders graph concepts)
foreach(group IN ITEMS classifying clustering)
  foreach(variant IN LISTS VIEWFOLD_VARIANTS)
    viewfold_objects(${group}_${variant} ${${group}_folders})
    target_compile_options(${group}_${variant} PRIVATE ${flags_${variant}})
  endforeach()
endforeach()

# The bindings only check and convert, so all variants share one build of them for the baseline.
viewfold_objects(bindings bindings)
target_include_directories(bindings SYSTEM PRIVATE "${pybind11_copy}")
target_link_libraries(bindings PRIVATE Python::Module)
if(NOT MSVC AND NOT VIEWFOLD_SANITIZE)
  target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# One module for each instruction set: in a single binary the linker would mix them. It keeps the
# first copy of a template instance, so the variant's own objects come before the bindings.
foreach(variant IN LISTS VIEWFOLD_VARIANTS)
  set(core _core_${variant})
  configure_file(bindings/variant.cpp.in ${core}.cpp @ONLY)
  viewfold_module(${core} "${CMAKE_CURRENT_BINARY_DIR}/${core}.cpp"
    $<TARGET_OBJECTS:classifying_${variant}> $<TARGET_OBJECTS:clustering_${variant}>
    $<TARGET_OBJECTS:bindings>)
  target_link_libraries(${core} PRIVATE ${openmp} ${CMAKE_DL_LIBS})
endforeach()
