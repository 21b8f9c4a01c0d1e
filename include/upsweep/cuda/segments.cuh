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

/// The segments that a tile meets.
class TileSegments {
 public:
  /// The segments of the tile's first step and of the next tile's, or else the line's last.
  std::uint32_t first;
  std::uint32_t last;
  History history;

  UPSWEEP_DEVICE TileSegments(const Tiling& tiling, const Scratch& scratch, const Tile& tile)
      : tiling_(tiling), tile_(tile) {
    const SegmentEntry own = SegmentEntry::of(scratch, tile.index);
    first = own.segment;
    last = tile.is_last(tiling) ? tiling.segments.count - 1
                                : SegmentEntry::of(scratch, tile.index + 1).segment;
    history = {own.first_tile, tile.is_last(tiling) || last != first};
  }

  /// Whether it is less work to look each step up than to go through the segments from `from` on.
  [[nodiscard]] UPSWEEP_DEVICE bool outnumber_steps(std::uint32_t from) const {
    return last - from > segments_per_step * tiling_.dims[dim::step].extent;
  }

  /// How many segments, or steps, `for_each` goes through.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t count(std::uint32_t from) const {
    return outnumber_steps(from) ? tile_.extent[dim::step] + 1 : last - from + 1;
  }

  /// Shares out `items`, of which `index_of` says which of the `count` each is about, and calls
  /// `visit(item, span)` for each. If segments outnumber steps, empty ones may be left out.
  template <int Unrolled, class IndexOf, class Visit>
  UPSWEEP_DEVICE void for_each(std::uint32_t from, std::uint32_t items, IndexOf index_of,
                               Visit visit) const {
    constexpr int in_flight = offsets_in_flight;
    const bool by_step = outnumber_steps(from);
#pragma unroll 1
    for (std::uint32_t item = threadIdx.x; item < items;) {
      Span spans[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const std::uint32_t index = index_of(min(item + i * tile_threads, items - 1));
        spans[i].segment = by_step ? holding(index, from) : from + index;
      }
      read(spans);
#pragma unroll Unrolled
      for (int i = 0; i < in_flight; ++i, item += tile_threads) {
        if (item < items && (!by_step || index_of(item) == max(spans[0].begin, 0)))
          visit(item, spans[0]);
#pragma unroll
        for (int next = 1; next < in_flight; ++next) spans[next - 1] = spans[next];
      }
    }
  }

  /// The segment of a step of the tile, which is known not to come before `from`.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t holding(int position, std::uint32_t from) const {
    return search(tiling_.segments, tile_.first_step + position, from, last);
  }

  /// Visits the index of each run that starts within the span. The next tile's first counts too.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_run(const Span& span, Visit visit) const {
    const Divisor& run_steps = tiling_.run_steps;
    const int end = run_steps.divide(span.end + run_steps.value - 1);
#pragma unroll 1
    for (int run = run_steps.divide(max(span.begin, 0) + run_steps.value - 1); run < end; ++run)
      visit(run);
  }

 private:
  /// Fills in where the spans' segments begin and end, with all the loads in flight at once. Only
  /// the first's beginning and the last's end lie outside the tile, so the low 32 bits will do.
  template <int Count>
  UPSWEEP_DEVICE void read(Span (&spans)[Count]) const {
    const detail::Segments& segments = tiling_.segments;
    const char* origin = segments.address(0);
    const std::int64_t stride = segments.address(1) - origin;
    std::uint32_t offsets[Count][2];
#pragma unroll
    for (int i = 0; i < 2 * Count; ++i) {
      offsets[i / 2][i % 2] = *reinterpret_cast<const std::uint32_t*>(
          origin + spans[i / 2].segment * stride + i % 2 * stride);
    }
    const auto position = [&](std::uint32_t offset) {
      return static_cast<int>(segments.step_at(offset) - tile_.first_step);
    };
    const bool comes_in = history.first_tile != tile_.index;
    const bool goes_on = !tile_.is_last(tiling_);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      spans[i].begin = comes_in && spans[i].segment == first ? -1 : position(offsets[i][0]);
      spans[i].end = goes_on && spans[i].segment == last ? tile_.extent[dim::step] + 1
                                                         : position(offsets[i][1]);
    }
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
};

/// The lines of a scan that never restarts.
struct Unsegmented : NoTails {
  UPSWEEP_DEVICE Unsegmented(const Tiling& /*tiling*/, const Scratch& /*scratch*/, const Tile& tile)
      : begin_(tile.index == 0 ? 0 : -1) {}

  [[nodiscard]] UPSWEEP_DEVICE History history() const { return {}; }
  [[nodiscard]] UPSWEEP_DEVICE Span start(int /*run*/) const { return {0, begin_, 0}; }

 private:
  int begin_;
};

/// The lines of a segmented scan. Shared memory has the segment that each run starts in, a bit for
/// each step that ends a segment, and, given `initial`, a bit for each step that empty segments
/// follow.
class Segmented {
 public:
  static constexpr bool segmented = true;

  /// Every thread calls this. The marks can be read after the next __syncthreads.
  UPSWEEP_DEVICE Segmented(const Tiling& tiling, const Scratch& scratch, const Tile& tile)
      : tiling_(tiling), segments_(tiling, scratch, tile) {
    const std::uint32_t first = segments_.first;
    for (int word = threadIdx.x; word < 2 * tiling.mark_words; word += tile_threads)
      tails()[word] = 0;
    for (int run = threadIdx.x; run <= tiling.runs.value; run += tile_threads)
      starts()[run] = {first, -1, 0};
    __syncthreads();
    const int steps = tile.extent[dim::step];
    const bool by_step = segments_.outnumber_steps(first);
    const bool needs_gaps = tiling.operands[role::initial].present;
    const auto same = [](std::uint32_t item) { return item; };
    segments_.for_each<offsets_in_flight>(
        first, segments_.count(first), same, [&](std::uint32_t, const Span& span) {
          const bool empty = span.begin == span.end;
          if (span.end > 0 && span.end <= steps) {
            if (!empty) set(tails(), span.end - 1);
            if (needs_gaps && (by_step || empty)) set(gaps(), span.end - 1);
          }
          if (!empty) segments_.for_each_run(span, [&](int run) { starts()[run] = span; });
        });
  }

  [[nodiscard]] UPSWEEP_DEVICE History history() const { return segments_.history; }
  [[nodiscard]] UPSWEEP_DEVICE Span start(int run) const { return starts()[run]; }

  /// Bit i says whether step `position` + i ends a segment.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t tails_from(int position) const {
    const std::uint32_t* words = tails() + (position >> 5);
    return __funnelshift_r(words[0], words[1], position);
  }

  /// The segment of the step after `position`, which ends `segment`. After the line's last step it
  /// is unspecified, but exists.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t after(std::uint32_t segment, int position) const {
    const bool gap = (gaps()[position >> 5] >> (position & 31) & 1) != 0;
    return gap ? segments_.holding(position + 1, segment) : min(segment + 1, segments_.last);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE Span* starts() const { return shared_at<Span>(tiling_.marks); }
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t* tails() const {
    return reinterpret_cast<std::uint32_t*>(starts() + tiling_.runs.value + 1);
  }
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t* gaps() const { return tails() + tiling_.mark_words; }

  static UPSWEEP_DEVICE void set(std::uint32_t* bits, int position) {
    atomicOr(bits + (position >> 5), 1U << (position & 31));
  }

  const Tiling& tiling_;
  const TileSegments segments_;
};

}  // namespace upsweep::gpu
