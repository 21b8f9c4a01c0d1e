// The sums of segments. A short segment inside a tile is summed by one thread, and neighbouring
// threads write neighbouring totals. The long ones are shared out as runs, like a whole line.
#pragma once

#include "upsweep/cuda/segments.cuh"

namespace upsweep::gpu {

template <class Operator>
class SegmentSummer {
 public:
  using State = typename Operator::State;

  /// Every thread calls this. The other members may be called after the next __syncthreads.
  UPSWEEP_DEVICE SegmentSummer(const Tiling& tiling, const Scratch& scratch, const Tile& tile,
                               const Inputs<Operator>& inputs)
      : tiling_(tiling),
        scratch_(scratch),
        tile_(tile),
        inputs_(inputs),
        segments_(tiling, scratch, tile) {
    for (int run = threadIdx.x; run <= tiling.runs.value; run += tile_threads) {
      const int first = run * tiling.run_steps.value;
      spans()[run] = Span{0, first, first};
    }
  }

  /// Goes through the tile's segments: sums the short ones, and notes the others for their runs.
  UPSWEEP_DEVICE void sum_short() const {
    // Empty segments before the line's first step belong to its first tile.
    const std::uint32_t from = tile_.index == 0 ? 0 : segments_.first;
    const std::uint32_t count = segments_.count(from);
    const std::uint32_t row_items = tiling_.columns.value * count;
    const auto row_of = [&](std::uint32_t item) { return item < row_items ? 0 : item / row_items; };
    const auto index_of = [&](std::uint32_t item) {
      return tiling_.columns.divide(item) - row_of(item) * count;
    };
    segments_.template for_each<1>(
        from, row_items * tile_.extent[dim::batch], index_of,
        [&](std::uint32_t item, const Span& span) {
          const int row = row_of(item);
          const int column = tiling_.columns.split(item);
          const int length = span.end - span.begin;
          if (span.begin < 0 || span.end > steps() || length > tiling_.run_steps.value) {
            if (column == 0 && row == 0)
              segments_.for_each_run(span, [&](int run) { spans()[run] = span; });
          } else if (column < tile_.extent[dim::column]) {
            const State total = inputs_.reader(tiling_, column, row, span.begin, length).total(op_);
            write(column, row, span.segment, length == 0 ? State{} : total);
          }
        });
  }

  /// Sums the other segments. Each is written by the run that has its last step, and a run meets
  /// at most two: one that it starts in, and one that the next run starts in.
  UPSWEEP_DEVICE void sum_long() const {
    __syncthreads();
    const Run run(tiling_, tile_, threadIdx.x);
    const Span span = spans()[run.index];
    const int end = run.first + run.steps;
    const bool ends = span.end <= end;
    State first = total(run, run.first, min(span.end, end));
    const State last = ends ? total(run, spans()[run.index + 1].begin, end) : first;

    const RunStates<Operator> states(tiling_, op_, run);
    const int runs = tiling_.runs.value;
    states.scan(last, ends ? run.index : tiling_.run_steps.divide(max(span.begin, 0)), runs);
    if (span.begin < run.first && run.index > 0) first = op_.combine(states[run.index - 1], first);
    if (tiling_.tree.levels > 0) {
      const State carry =
          Carry(tiling_, scratch_, op_, tile_, run, segments_.history)
              .exchange(run.inside ? states[runs - 1] : last, segments_.history.cut);
      if (span.begin < 0) first = op_.combine(carry, first);
    }
    if (ends && span.end > run.first) write(run.column, run.row, span.segment, first);
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE int steps() const { return tile_.extent[dim::step]; }

  /// For each run, and the next tile's first, the long segment that it starts in. Where there is
  /// none, an empty span at the run's first step.
  [[nodiscard]] UPSWEEP_DEVICE Span* spans() const { return shared_at<Span>(tiling_.marks); }

  [[nodiscard]] UPSWEEP_DEVICE State total(const Run& run, int begin, int end) const {
    return inputs_.reader(tiling_, run.column, run.row, begin, end - begin).total(op_);
  }

  UPSWEEP_DEVICE void write(int column, int row, std::uint32_t segment, State total) const {
    const detail::Operand& output = tiling_.operands[role::output];
    const std::int64_t offset = tile_.line_offset(tiling_, role::output, column, row) +
                                segment * tiling_.dims[dim::step].stride[role::output];
    detail::store_as(output.data + offset, output.dtype, total);
  }

  const Tiling& tiling_;
  const Scratch& scratch_;
  const Tile& tile_;
  const Inputs<Operator>& inputs_;
  const TileSegments segments_;
  const Operator op_{};
};

template <class Operator>
__global__ void __launch_bounds__(tile_threads, tile_blocks)
    reduce_segments(const __grid_constant__ Tiling tiling, const Scratch scratch,
                    const Operator /*op*/) {
  Inputs<Operator> inputs;
  const Tile tile(tiling, claim_tile(tiling, scratch));
  inputs.start_loads(tiling, tile);
  Carry<Operator>::prefetch_slots(tiling, scratch, tile);
  const SegmentSummer<Operator> summer(tiling, scratch, tile, inputs);
  inputs.await_loads();
  summer.sum_short();
  if (tiling.cooperative) summer.sum_long();
}

}  // namespace upsweep::gpu
