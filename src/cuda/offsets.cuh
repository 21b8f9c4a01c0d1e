// Reads offsets that have not been checked yet, and refuses bad ones.
#pragma once

#include "upsweep/cuda/primitives.cuh"

// The check on the offsets is an assertion in every build.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <cassert>

namespace upsweep::gpu {

/// Takes no branch, so that several reads can be in flight.
UPSWEEP_DEVICE std::int64_t read_offset(const char* address, bool wide) {
  const auto* words = reinterpret_cast<const std::int32_t*>(address);
  const std::int32_t low = __ldg(words);
  const std::int32_t high = wide ? __ldg(words + 1) : low >> 31;
  return std::int64_t{high} << 32 | static_cast<std::uint32_t>(low);
}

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

#pragma pop_macro("NDEBUG")
#include <cassert>
