// Where lines restart. Work is divided by steps as ever; each tile looks up the segments it meets.
#pragma once

#include "upsweep/cuda/carry.cuh"

namespace upsweep::gpu {

/// What index_segments records for each tile, as the payload of a slot.
struct SegmentEntry {
  /// The segment of the tile's first step, and the tile in which that segment begins.
  std::uint32_t segment;
  std::uint32_t first_tile;

  static UPSWEEP_DEVICE SegmentEntry& of(const Scratch& scratch, std::int64_t tile) {
    return *reinterpret_cast<SegmentEntry*>(scratch.slots + 1 + tile);
  }
};

/// A tile of whole lines: one segment, which nothing in the tile ends.
struct Unsegmented : NoTails {
  UPSWEEP_DEVICE Unsegmented(const Tiling& /*tiling*/, const Scratch& /*scratch*/, const Tile& tile)
      : opened_(tile.index == 0 ? 0 : -1) {}

  [[nodiscard]] UPSWEEP_DEVICE History history() const { return {}; }
  [[nodiscard]] UPSWEEP_DEVICE RunStart start(int /*run*/) const { return {0, opened_}; }

 private:
  int opened_;
};

/// The segments that a tile meets. Shared memory has where each run starts (and the next tile's
/// first), a bit for each step that ends a segment, and a bit for each step that empty segments
/// follow.
class Segmented {
 public:
  static constexpr bool segmented = true;

  /// Every thread calls this. The marks can be read after the next __syncthreads.
  UPSWEEP_DEVICE Segmented(const Tiling& tiling, const Scratch& scratch, const Tile& tile)
      : tiling_(tiling), tile_(tile) {
    const SegmentEntry own = SegmentEntry::of(scratch, tile.index);
    last_ = tile.is_last(tiling) ? tiling.segments.count - 1
                                 : SegmentEntry::of(scratch, tile.index + 1).segment;
    for (int word = threadIdx.x; word < 2 * tiling.mark_words; word += tile_threads)
      tails()[word] = 0;
    for (int run = threadIdx.x; run <= tiling.runs.value; run += tile_threads)
      starts()[run] = {own.segment, -1};
    history_ = {own.first_tile, tile.is_last(tiling) || last_ != own.segment};
    __syncthreads();
    // Where nearly all segments are empty, it is less work to look each step up.
    const std::uint32_t steps = tile.extent[dim::step];
    const bool by_step = last_ - own.segment > 8 * steps;
    const std::uint32_t count = by_step ? steps + 1 : last_ - own.segment + 1;
    for (std::uint32_t i = threadIdx.x; i < count; i += tile_threads) {
      mark(by_step ? holding(i, own.segment) : own.segment + i, by_step);
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE History history() const { return history_; }
  [[nodiscard]] UPSWEEP_DEVICE RunStart start(int run) const { return starts()[run]; }

  /// The step after the first tail from `position` on, or `end` + 1 if there is none before `end`.
  [[nodiscard]] UPSWEEP_DEVICE int segment_end(int position, int end) const {
#pragma unroll 1
    for (; position < end; position += 32) {
      if (const int found = __ffs(tails_from(position))) return min(position + found, end + 1);
    }
    return end + 1;
  }

  /// Bit i says whether step `position` + i ends a segment.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t tails_from(int position) const {
    const std::uint32_t* words = tails() + (position >> 5);
    return __funnelshift_r(words[0], words[1], position);
  }

  /// The segment of the step after `position`, which ends `segment`. After the line's last step it
  /// is unspecified, but exists.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t after(std::uint32_t segment, int position) const {
    const bool gap = (gaps()[position >> 5] >> (position & 31) & 1) != 0;
    return gap ? holding(position + 1, segment) : min(segment + 1, last_);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE RunStart* starts() const {
    return shared_at<RunStart>(tiling_.marks);
  }
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t* tails() const {
    return reinterpret_cast<std::uint32_t*>(starts() + tiling_.runs.value + 1);
  }
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t* gaps() const { return tails() + tiling_.mark_words; }

  /// A step of the line, counted from the tile's first and clamped to just outside the tile.
  [[nodiscard]] UPSWEEP_DEVICE int position_of(std::int64_t step) const {
    const std::int64_t beyond = tile_.extent[dim::step] + 1;
    return static_cast<int>(min(max(step - tile_.first_step, std::int64_t{-1}), beyond));
  }

  UPSWEEP_DEVICE void mark(std::uint32_t segment, bool may_precede_gap) const {
    const int steps = tile_.extent[dim::step];
    const int begin = position_of(tiling_.segments.begin(segment));
    const int end = position_of(tiling_.segments.begin(segment + 1));
    if (end > 0 && end <= steps) {
      const int last = end - 1;
      atomicOr(tails() + last / 32, 1U << last % 32);
      if (begin == end || may_precede_gap) atomicOr(gaps() + last / 32, 1U << last % 32);
    }
    const Divisor& run_steps = tiling_.run_steps;
    const int end_run = run_steps.divide(end + run_steps.value - 1);
#pragma unroll 1
    for (int run = run_steps.divide(max(begin, 0) + run_steps.value - 1); run < end_run; ++run) {
      starts()[run] = {segment, begin};
    }
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t holding(int position, std::uint32_t from) const {
    return search(tiling_.segments, tile_.first_step + position, from, last_);
  }

  /// Looks near `low` first, since a gap is usually one or two segments.
  static __device__ __noinline__ std::uint32_t search(const detail::Segments& segments,
                                                      std::int64_t step, std::uint32_t low,
                                                      std::uint32_t high) {
    const std::uint32_t near = min(low + 3, high);
    return segments.begin(near) > step ? segments.find(step, low, near - 1)
                                       : segments.find(step, near, high);
  }

  const Tiling& tiling_;
  const Tile& tile_;
  /// The segment of the next tile's first step, or the line's last.
  std::uint32_t last_;
  History history_;
};

}  // namespace upsweep::gpu
