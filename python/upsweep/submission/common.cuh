// The host side of a submission: one device, and every launch in the default order.
#pragma once

#include <stdexcept>

#include "upsweep/cuda/plan_rows.hpp"

namespace upsweep::gpu {

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

inline Chip find_chip() {
  int device = 0;
  cudaDeviceProp properties{};
  require(cudaGetDevice(&device));
  require(cudaGetDeviceProperties(&properties, device));
  return {properties.multiProcessorCount,
          static_cast<int>(properties.sharedMemPerBlockOptin) - static_shared_bytes};
}

/// The same slots every time, under a new tag. They hold no result from one launch to the next.
inline Scratch next_scratch(std::int64_t slots) {
  static Scratch scratch;
  static std::int64_t capacity = 0;
  if (slots > capacity) {
    require(cudaFree(scratch.slots));
    require(cudaMalloc(&scratch.slots, slots * sizeof(Slot)));
    require(cudaMemset(scratch.slots, 0, slots * sizeof(Slot)));
    capacity = slots;
  }
  scratch.tag += tag_step;
  return scratch;
}

inline detail::AxisProblem float_vector(std::uintptr_t in, std::uintptr_t out, std::int64_t count) {
  return detail::vector_problem(reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out),
                                count);
}

}  // namespace upsweep::gpu
