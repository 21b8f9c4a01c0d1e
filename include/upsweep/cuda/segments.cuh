// Where lines restart. Work is divided by steps as ever; each tile looks up the segments it meets.
#pragma once

#include "upsweep/cuda/carry.cuh"

namespace upsweep::gpu {

/// The slot that holds the segment of a tile's first step.
UPSWEEP_DEVICE Slot* segment_entry(const Scratch& scratch, std::int64_t tile) {
  return scratch.slots + 1 + tile;
}

/// A tile of whole lines: one segment, which nothing in the tile ends.
struct Unsegmented {
  static constexpr bool segmented = false;

  struct Cursor {
    static constexpr std::int64_t segment = 0;
    /// The segment's first step, counted from the tile's first; -1 for any before that.
    int opened;
  };

  UPSWEEP_DEVICE Unsegmented(const Tiling& /*tiling*/, const Scratch& /*scratch*/, const Tile& tile)
      : opened_(tile.index == 0 ? 0 : -1) {}

  [[nodiscard]] UPSWEEP_DEVICE History history() const { return {}; }
  [[nodiscard]] UPSWEEP_DEVICE Cursor cursor(const Run& /*run*/) const { return {opened_}; }

 private:
  int opened_;
};

/// The segments that a tile meets, with one bit in shared memory for each step that ends one.
class Segmented {
 public:
  static constexpr bool segmented = true;

  struct Cursor {
    std::int64_t segment;
    int opened;
  };

  /// Every thread calls this.
  UPSWEEP_DEVICE Segmented(const Tiling& tiling, const Scratch& scratch, const Tile& tile)
      : tiling_(tiling), tile_(tile) {
    const detail::Segments& segments = tiling.segments;
    first_ = segment_entry(scratch, tile.index)->payload;
    last_ = tile.is_last(tiling) ? segments.count : segment_entry(scratch, tile.index + 1)->payload;
    const int steps = tile.extent[dim::step];
    for (int word = threadIdx.x; word * 32 < steps; word += blockDim.x) tails()[word] = 0;
    __syncthreads();
    // Segments [first_, last_) end here. With far more of them than steps, go by step instead.
    const bool by_step = last_ - first_ > std::int64_t{8} * steps;
    const int count = by_step ? steps : static_cast<int>(last_ - first_);
    bool gaps = by_step;
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const std::int64_t segment = by_step ? holding(i) : first_ + i;
      const std::int64_t end = segments.begin(segment + 1);
      gaps = gaps || segments.begin(segment) == end;
      const auto position = static_cast<std::uint64_t>(end - 1 - tile.first_step);
      if (position < steps) atomicOr(tails() + position / 32, 1U << position % 32);
    }
    gaps_ = __syncthreads_or(gaps) != 0;
  }

  [[nodiscard]] UPSWEEP_DEVICE History history() const {
    const std::int64_t begin = tiling_.segments.begin(first_);
    return {static_cast<std::uint32_t>(begin / tiling_.dims[dim::step].extent), last_ != first_};
  }

  /// The segment of the run's first step.
  [[nodiscard]] UPSWEEP_DEVICE Cursor cursor(const Run& run) const {
    const std::int64_t segment = holding(run.first);
    const std::int64_t opened = tiling_.segments.begin(segment) - tile_.first_step;
    return {segment, static_cast<int>(min(max(opened, std::int64_t{-1}), std::int64_t{run.first}))};
  }

  [[nodiscard]] UPSWEEP_DEVICE bool ends_segment(int position) const {
    return (tails()[position >> 5] >> (position & 31) & 1) != 0;
  }

  /// Moves on from a segment that `position` ends. After the line's last, the index is unspecified
  /// but valid.
  UPSWEEP_DEVICE void advance(Cursor& cursor, int position) const {
    cursor.segment =
        gaps_ ? holding(position + 1) : min(cursor.segment + 1, tiling_.segments.count - 1);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t* tails() const {
    return shared_at<std::uint32_t>(tiling_.tails);
  }

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t holding(int position) const {
    return search(tiling_.segments, tile_.first_step + position, first_,
                  min(last_, tiling_.segments.count - 1));
  }

  static __device__ __noinline__ std::int64_t search(const detail::Segments& segments,
                                                     std::int64_t step, std::int64_t low,
                                                     std::int64_t high) {
    return segments.find(step, low, high);
  }

  const Tiling& tiling_;
  const Tile& tile_;
  /// The segments of this tile's first step and of the next tile's.
  std::int64_t first_;
  std::int64_t last_;
  /// Whether any segment between them is empty.
  bool gaps_;
};

}  // namespace upsweep::gpu
