// A total as it passes between blocks: one slot for each of its words.
#pragma once

#include "upsweep/cuda/primitives.cuh"

namespace upsweep::gpu {

template <class State>
class Posted {
 public:
  static constexpr int words = slots_in<State>;

  Posted() = default;

  UPSWEEP_DEVICE Posted(const State& state, std::uint64_t tag) {
    std::uint64_t payload[words] = {};
    memcpy(payload, &state, sizeof(State));
#pragma unroll
    for (int i = 0; i < words; ++i) slots_[i] = {payload[i], tag};
  }

  /// Reads slots that lie `stride` apart, whether or not they have been written yet.
  UPSWEEP_DEVICE Posted(const Slot* first, std::int64_t stride) {
#pragma unroll
    for (int i = 0; i < words; ++i) slots_[i] = load_slot(first + i * stride);
  }

  UPSWEEP_DEVICE void store(Slot* first, std::int64_t stride) const {
#pragma unroll
    for (int i = 0; i < words; ++i) store_slot(first + i * stride, slots_[i]);
  }

  /// Whether the launch with this tag wrote every word.
  [[nodiscard]] UPSWEEP_DEVICE bool is_from(std::uint64_t tag) const {
    bool all = true;
#pragma unroll
    for (const Slot& slot : slots_) all = all && slot.tag == tag;
    return all;
  }

  [[nodiscard]] UPSWEEP_DEVICE State state() const {
    std::uint64_t payload[words];
#pragma unroll
    for (int i = 0; i < words; ++i) payload[i] = slots_[i].payload;
    State result;
    memcpy(&result, payload, sizeof(State));
    return result;
  }

 private:
  Slot slots_[words];
};

}  // namespace upsweep::gpu
