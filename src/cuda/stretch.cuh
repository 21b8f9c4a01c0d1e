// Where the stretches of a path begin and end, and what a walker is given.
#pragma once

#include "cuda/offsets.cuh"
#include "upsweep/cuda/plan_stretches.hpp"
#include "upsweep/cuda/warp.cuh"

namespace upsweep::gpu {

/// A place on the path: so many steps, and the ends of so many segments, come before it.
struct Cut {
  std::int64_t step;
  std::int64_t segment;
};

/// The step at which a segment begins. That of `count` is the end of the last. Sums are never
/// reversed.
UPSWEEP_DEVICE std::int64_t boundary(const detail::Segments& segments, std::int64_t segment) {
  if (segments.offsets == nullptr) return segment == 0 ? 0 : segments.length;
  return read_offset(segments.offsets + segment * segments.stride, segments.wide);
}

/// The cut at a place. Every lane of the warp calls this, each group of them with one place. Both
/// members are within their range whatever the offsets hold.
UPSWEEP_DEVICE Cut find_cut(const Stretches& plan, std::int64_t place) {
  const detail::Segments& segments = plan.segments;
  const int searchers = 1 << plan.search_bits;
  const int own = lane_index() & (searchers - 1);
  const unsigned group = all_lanes >> (warp_size - searchers) << (lane_index() - own);
  std::int64_t low = max(place - segments.length, std::int64_t{0});
  std::int64_t high = place < plan.path ? min(place, segments.count - 1) : low;
  while (__any_sync(all_lanes, low < high)) {
    const std::int64_t gap = (high - low + searchers - 1) >> plan.search_bits;
    const std::int64_t ended = low + (own + 1) * gap;
    const bool before = low < high && ended <= high && boundary(segments, ended) <= place - ended;
    low += __popc(__ballot_sync(all_lanes, before) & group) * gap;
    high = min(high, low + max(gap - 1, std::int64_t{0}));
  }
  return place < plan.path ? Cut{place - low, low} : Cut{segments.length, segments.count};
}

/// One stretch of one pack. What is seldom read stays in shared memory, to spare registers.
struct Stretch {
  const Cut& from;
  const Cut& to;
  /// The pack's first column, at step 0 and at segment 0.
  const char* input;
  char* const& output;
};

}  // namespace upsweep::gpu
