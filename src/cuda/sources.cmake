# The GPU back end: machine code for compute 8.0, 9.0 and 10.0, and PTX for later chips.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90-real 100)
endif()
set(UPSWEEP_SHARED_LIMIT 227 CACHE STRING
  "KB of shared memory that a block may use; 99 makes a large GPU plan as an L4 does")
enable_language(CUDA)
find_package(CUDAToolkit 12.8 REQUIRED)

target_sources(upsweep PRIVATE
  src/cuda/integer_cumsum.cu
  src/cuda/linear_scan.cu
  src/cuda/backend.cu
  src/cuda/stretches.cu
  src/cuda/elementwise.cu
  src/cuda/float_cumsum.cu
  src/cuda/runtime.cpp
  src/cuda/scratch.cpp)
set_target_properties(upsweep PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
# Spelled out because Debian 12's CMake does not know that nvcc has C++20.
target_compile_options(upsweep PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
target_compile_options(upsweep PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>")
target_link_libraries(upsweep PRIVATE CUDA::cudart_static)
list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
set_property(SOURCE src/cuda/runtime.cpp PROPERTY COMPILE_DEFINITIONS
  UPSWEEP_ARCHITECTURES="${architectures}" UPSWEEP_SHARED_LIMIT=${UPSWEEP_SHARED_LIMIT})
