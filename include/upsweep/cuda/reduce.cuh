// The reduction kernels. They share the scan's tiles and tree, but a tile waits for others only
// where it completes a group, a line or a segment.
#pragma once

#include "upsweep/cuda/segments.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class Total>
UPSWEEP_DEVICE void write_total(const Tiling& tiling, std::int64_t offset, const Total& total) {
  const detail::Operand& output = tiling.operands[role::output];
  if constexpr (std::is_same_v<Total, detail::Affine>) {
    *reinterpret_cast<Total*>(output.data + offset) = total;
  } else {
    detail::store_as(output.data + offset, output.dtype, total);
  }
}

template <class Operator>
UPSWEEP_DEVICE typename Operator::State run_total(const Tiling& tiling, const Operator& op,
                                                  const Inputs<Operator>& inputs, const Run& run) {
  Reader<Operator> reader(tiling, inputs, run);
  auto state = Operator::inputs == 2 && run.steps > 0 ? lift(op, reader.next()) : op.identity();
  reader.template for_each<read_ahead<Operator, false>>(
      [&](const Step<Operator>& step, int /*position*/) { state = step.extend(op, state); });
  return state;
}

template <class Operator>
__global__ void __launch_bounds__(max_threads, min_blocks)
    reduce_tiles(const __grid_constant__ Tiling tiling, const Scratch scratch, const Operator op) {
  Inputs<Operator> inputs;
  Tile tile(tiling, claim_tile(tiling, scratch));
  auto total = op.identity();
#pragma unroll 1
  for (int pass = 0; pass < tiling.passes && tile.extent[dim::step] > 0; ++pass) {
    if (pass > 0) inputs.release();
    inputs.start_loads(tiling, tile);
    inputs.await_loads();
#pragma unroll 1
    for (std::uint32_t item = threadIdx.x; item < Run::count(tiling, tile); item += blockDim.x) {
      const Run run(tiling, tile, item);
      const auto own = run_total(tiling, op, inputs, run);
      if (tiling.cooperative) {
        total = pass == 0 ? own : op.combine(total, own);
      } else if (run.inside) {
        write_total(tiling, run.line_offset(tiling, tile, role::output), own);
      }
    }
    tile.move_to(tiling, tile.first_step + tiling.dims[dim::step].extent);
  }
  if (!tiling.cooperative) return;

  const Run run(tiling, tile, threadIdx.x);
  const RunStates<Operator> states(tiling, op, run);
  states.scan(total, 0, tiling.runs.value);
  if (run.inside) total = states[tiling.runs.value - 1];
  const bool last = tile.is_last(tiling);
  if (tiling.tree.levels > 0) {
    total = op.combine(Carry(tiling, scratch, op, tile, run, {}).exchange(total, last), total);
  }
  if (last && run.inside && run.index == 0) {
    write_total(tiling, run.line_offset(tiling, tile, role::output), total);
  }
}

/// Each segment's total is written by the run that has its last step.
template <class Operator>
__global__ void __launch_bounds__(max_threads, min_blocks)
    reduce_segments(const __grid_constant__ Tiling tiling, const Scratch scratch,
                    const Operator op) {
  using State = typename Operator::State;
  Inputs<Operator> inputs;
  const Tile tile(tiling, claim_tile(tiling, scratch));
  inputs.start_loads(tiling, tile);
  const Segmented lines(tiling, scratch, tile);
  inputs.await_loads();

#pragma unroll 1
  for (std::uint32_t item = threadIdx.x; item < Run::count(tiling, tile); item += blockDim.x) {
    const Run run(tiling, tile, item);
    const std::int64_t line = run.line_offset(tiling, tile, role::output);
    const std::int64_t stride = tiling.dims[dim::step].stride[role::output];
    const Segmented::Cursor first = lines.cursor(run);
    Segmented::Cursor cursor = first;
    // The first segment to end in the run may have begun in an earlier one, so it is written last.
    State first_total = op.identity();
    State state = op.identity();
    bool cut = false;
    Reader<Operator>(tiling, inputs, run)
        .template for_each<read_ahead<Operator, true>>(
            [&](const Step<Operator>& step, int position) {
              state = step.extend(op, state);
              if (!lines.ends_segment(position)) return;
              if (cut) {
                write_total(tiling, line + cursor.segment * stride, state);
              } else {
                first_total = state;
              }
              cut = true;
              state = op.identity();
              lines.advance(cursor, position);
            });

    if (tiling.cooperative) {
      const RunStates<Operator> states(tiling, op, run);
      const int runs = tiling.runs.value;
      states.scan(state, cut ? run.index : tiling.run_steps.divide(max(first.opened, 0)), runs);
      if (first.opened < run.first && run.index > 0) {
        first_total = op.combine(states[run.index - 1], first_total);
      }
      if (tiling.tree.levels > 0) {
        const History history = lines.history();
        const State carry = Carry(tiling, scratch, op, tile, run, history)
                                .exchange(run.inside ? states[runs - 1] : state, history.cut);
        if (first.opened < 0) first_total = op.combine(carry, first_total);
      }
    }
    if (cut) write_total(tiling, line + first.segment * stride, first_total);
  }
}

}  // namespace upsweep::gpu
