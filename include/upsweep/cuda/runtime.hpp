// What a launch needs of the CUDA runtime: the right device, checked calls, and scratch.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "upsweep/cuda/plan_tiles.hpp"
#include "upsweep/place.hpp"

namespace upsweep::gpu {

/// Throws CudaError, with the error's name and what was being done.
void check(cudaError_t status, const char* action);

/// The place that a call launches on. Its device is current while this is in scope.
class Target {
 public:
  explicit Target(const Cuda& place);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  [[nodiscard]] const Cuda& place() const { return place_; }
  [[nodiscard]] Chip chip() const;

 private:
  /// Its device is never negative.
  Cuda place_;
  int previous_ = 0;
};

/// Scratch for the kernels that are queued on the place's stream while the lease lives.
class ScratchLease {
 public:
  ScratchLease(std::int64_t slots, const Target& target);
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
