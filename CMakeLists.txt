cmake_minimum_required(VERSION 3.20)
project(viewfold LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11 OR
   CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR
    "viewfold needs GCC 11, Clang 12 or later, but ${CMAKE_CXX_COMPILER} is version "
    "${CMAKE_CXX_COMPILER_VERSION}. Name a newer compiler, as in `CXX=g++-12 pip install .`, "
    "or install a wheel.")
endif()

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
option(VIEWFOLD_UNITY "Compile the sources in a few groups: quicker from clean, slower after an edit" ON)
set(VIEWFOLD_STAND_IN "" CACHE FILEPATH
  "For benchmarks: a source file to compile in place of the core's file of the same name")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
if(VIEWFOLD_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()

# pip builds each time in a new environment, and scikit-build-core then deletes the top folder's
# CMakeFiles. The objects of a subfolder are kept, and so the next build can reuse them.
add_subdirectory(cpp)
