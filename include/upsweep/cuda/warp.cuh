// Folds across the lanes of a warp, for states of up to 8 bytes. They keep the order of terms.
#pragma once

#include "upsweep/cuda/piece.cuh"

namespace upsweep::gpu {

inline constexpr unsigned all_lanes = ~0U;

template <class State>
UPSWEEP_DEVICE auto to_word(State state) {
  std::conditional_t<sizeof(State) <= 4, std::uint32_t, std::uint64_t> word = 0;
  static_assert(sizeof(State) <= sizeof(word));
  memcpy(&word, &state, sizeof(State));
  return word;
}

template <class State>
UPSWEEP_DEVICE State from_word(std::uint64_t word) {
  State state;
  memcpy(&state, &word, sizeof(State));
  return state;
}

template <class State>
UPSWEEP_DEVICE State from_lane(const State& state, int lane) {
  return from_word<State>(__shfl_sync(all_lanes, to_word(state), lane));
}

template <class State>
UPSWEEP_DEVICE State from_lane_below(const State& state, int distance) {
  return from_word<State>(__shfl_up_sync(all_lanes, to_word(state), distance));
}

/// The inclusive scan within each aligned group of `width` lanes, a power of two.
template <class Operator, class State>
UPSWEEP_DEVICE State warp_scan(const Operator& op, State state, int width = warp_size) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if (distance >= width) break;
    const State earlier = from_lane_below(state, distance);
    if ((lane_index() & (width - 1)) >= distance) state = op.combine(earlier, state);
  }
  return state;
}

}  // namespace upsweep::gpu
