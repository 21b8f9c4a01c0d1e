// Errors and devices.
#include "upsweep/cuda/runtime.hpp"

#include <algorithm>
#include <string>

#include "cuda/backend.hpp"

namespace upsweep::gpu {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // It has been reported, so the caller's next check should not find it.
  throw CudaError(std::string(cudaGetErrorName(status)) + " while " + action + ": " +
                  cudaGetErrorString(status));
}

Target::Target(const Cuda& place) : place_(place) {
  check(cudaGetDevice(&previous_), "finding the current device");
  if (place_.device < 0) place_.device = previous_;
  if (place_.device != previous_) check(cudaSetDevice(place_.device), "selecting the device");
}

Target::~Target() {
  if (place_.device != previous_) cudaSetDevice(previous_);
}

Chip Target::chip() const {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, place_.device), "asking about the device");
    return value;
  };
  const int shared_bytes =
      std::min(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin), UPSWEEP_SHARED_LIMIT * 1024);
  return {attribute(cudaDevAttrMultiProcessorCount), shared_bytes - static_shared_bytes};
}

void describe(Info& info) {
  info.cuda_build = "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
                    std::to_string(CUDART_VERSION % 1000 / 10) + " for " + UPSWEEP_ARCHITECTURES;
  int device = 0;
  cudaDeviceProp properties{};
  if (cudaGetDevice(&device) != cudaSuccess ||
      cudaGetDeviceProperties(&properties, device) != cudaSuccess) {
    cudaGetLastError();
    return;
  }
  info.gpu = properties.name;
}

}  // namespace upsweep::gpu
