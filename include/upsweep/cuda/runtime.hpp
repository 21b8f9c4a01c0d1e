// What a launch needs of the CUDA runtime: the right device, checked calls, and scratch.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "upsweep/cuda/tiling.hpp"
#include "upsweep/place.hpp"

namespace upsweep::gpu {

/// Throws CudaError, with the error's name and what was being done.
void check(cudaError_t status, const char* action);

/// Makes the place's device current until it goes out of scope.
class DeviceGuard {
 public:
  explicit DeviceGuard(const Cuda& place);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

  [[nodiscard]] int device() const { return device_; }

 private:
  int device_ = 0;
  int previous_ = 0;
};

/// Scratch for the kernels that are queued on the place's stream while the lease lives.
class ScratchLease {
 public:
  ScratchLease(std::int64_t slots, const Cuda& place, int device);
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;
  ~ScratchLease();

  [[nodiscard]] const Scratch& scratch() const { return scratch_; }

  struct Buffer;

 private:
  Scratch scratch_;
  cudaStream_t stream_;
  /// The scratch is either a buffer that later calls reuse, or this call's own.
  Buffer* reused_ = nullptr;
  std::shared_ptr<void> own_;
};

}  // namespace upsweep::gpu
