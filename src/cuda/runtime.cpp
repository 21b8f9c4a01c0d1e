// Errors and devices.
#include "upsweep/cuda/runtime.hpp"

#include <string>

#include "cuda/backend.hpp"

namespace upsweep::gpu {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // It has been reported, so the caller's next check should not find it.
  throw CudaError(std::string(cudaGetErrorName(status)) + " while " + action + ": " +
                  cudaGetErrorString(status));
}

DeviceGuard::DeviceGuard(const Cuda& place) {
  check(cudaGetDevice(&previous_), "finding the current device");
  device_ = place.device < 0 ? previous_ : place.device;
  if (device_ != previous_) check(cudaSetDevice(device_), "selecting the device");
}

DeviceGuard::~DeviceGuard() {
  if (device_ != previous_) cudaSetDevice(previous_);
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
