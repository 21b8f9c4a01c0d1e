// What a kernel does on finding that the offsets are bad.
#pragma once

#include "upsweep/cuda/primitives.cuh"

// The check on the offsets is an assertion in every build.
#undef NDEBUG
#include <cassert>

namespace upsweep::gpu {

/// Traps with a message, as a bad index does in torch. The first thread to get here speaks, and the
/// others wait for the end.
[[noreturn]] inline __device__ __noinline__ void refuse_offsets() {
  static unsigned refusals = 0;
  const bool reported = atomicAdd(&refusals, 1) > 0;
  assert(reported && "upsweep: offsets must start at 0, never fall, and end at the axis length");
  while (true) __nanosleep(1000);
}

UPSWEEP_DEVICE void require_offsets(bool good) {
  if (!good) refuse_offsets();
}

}  // namespace upsweep::gpu
