cmake_minimum_required(VERSION 3.25)
project(upsweep VERSION 0.1.0 LANGUAGES CXX)

include(CheckLanguage)
include(GNUInstallDirs)

if(NOT DEFINED UPSWEEP_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(have_nvcc ON)
endif()
option(UPSWEEP_CUDA "Build the GPU back end" ${have_nvcc})
option(UPSWEEP_PYTHON "Build the Python extension" ${SKBUILD})
option(UPSWEEP_TESTS "Build the C++ tests" OFF)
option(UPSWEEP_BENCHMARKS "Build the C++ benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")

add_library(upsweep STATIC
  src/core/add.cpp
  src/core/call.cpp
  src/core/check.cpp
  src/core/fold.cpp
  src/core/info.cpp
  src/core/scan.cpp
  src/core/shapes.cpp
  src/core/sum.cpp)
add_library(upsweep::upsweep ALIAS upsweep)
target_compile_features(upsweep PUBLIC cxx_std_20)
target_include_directories(upsweep
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
set_source_files_properties(src/core/info.cpp
  PROPERTIES COMPILE_DEFINITIONS UPSWEEP_VERSION="${PROJECT_VERSION}")

include(src/cpu/sources.cmake)
# For the sanitize preset: with every pointer check on, this file takes many minutes to compile.
set_property(SOURCE src/cpu/kernels/kernels.cpp APPEND PROPERTY COMPILE_OPTIONS
  ${UPSWEEP_CPU_KERNEL_OPTIONS})
if(UPSWEEP_CUDA)
  include(src/cuda/sources.cmake)
else()
  message(STATUS "upsweep: building for the CPU only; put nvcc on the PATH for the GPU back end")
  target_sources(upsweep PRIVATE src/cuda/absent.cpp)
endif()

include(cmake/install.cmake)

if(UPSWEEP_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(UPSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(UPSWEEP_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
