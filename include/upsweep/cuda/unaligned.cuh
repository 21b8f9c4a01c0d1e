// Reads a chunk's worth of elements that need not be aligned to one.
#pragma once

#include "upsweep/cuda/piece.cuh"

namespace upsweep::gpu {

/// The aligned words that hold the elements. Nothing waits for them until they are converted.
template <class T>
class UnalignedChunk {
 public:
  UnalignedChunk() = default;

  UPSWEEP_DEVICE explicit UnalignedChunk(const char* address)
      : shift_(alignof(T) < 4 ? skew(address) % 4 : 0) {
    const auto* words = reinterpret_cast<const std::uint32_t*>(address - shift_);
#pragma unroll
    for (int i = 0; i < 4; ++i) words_[i] = words[i];
    words_[4] = shift_ != 0 ? words[4] : 0;
  }

  UPSWEEP_DEVICE operator uint4() const {
    const auto word = [&](int i) { return __funnelshift_r(words_[i], words_[i + 1], 8 * shift_); };
    return {word(0), word(1), word(2), word(3)};
  }

 private:
  int shift_;
  std::uint32_t words_[5];
};

}  // namespace upsweep::gpu
