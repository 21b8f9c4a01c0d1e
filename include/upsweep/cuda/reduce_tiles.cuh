// The reduction kernel. It shares the scan's tiles and tree, but a tile waits for others only where
// it completes a group or a line.
#pragma once

#include "upsweep/cuda/carry.cuh"
#include "upsweep/cuda/short_lines.cuh"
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
UPSWEEP_DEVICE void sum_short_lines(const Tiling& tiling, const Operator& op, const Tile& tile,
                                    const Inputs<Operator>& inputs) {
  using Lines = ShortLines<Operator>;
  using State = typename Operator::State;
  const detail::Operand& output = tiling.operands[role::output];
  Lines::for_each(tiling, tile, inputs, [&](Lines& lines) {
    State state[Lines::count];
#pragma unroll
    for (State& each : state) each = op.identity();
#pragma unroll 2
    for (int steps = tile.extent[dim::step]; steps > 0; --steps) {
      lines.step([&](int line, const Step<Operator>& step) {
        state[line] = step.extend(op, state[line]);
      });
    }
    detail::visit_total_type<State>(output.dtype, [&]<class Out>(Out) {
#pragma unroll
      for (int line = 0; line < Lines::count; ++line) {
        char* address = output.data +
                        tile.line_offset(tiling, role::output, lines.column[line], lines.row[line]);
        if (lines.inside[line])
          *reinterpret_cast<Out*>(address) = detail::convert<Out>(state[line]);
      }
    });
  });
}

template <class Operator>
__global__ void __launch_bounds__(tile_threads, tile_blocks)
    reduce_tiles(const __grid_constant__ Tiling tiling, const Scratch scratch, const Operator op) {
  Inputs<Operator> inputs;
  Tile tile(tiling, claim_tile(tiling, scratch));
  Carry<Operator>::prefetch_slots(tiling, scratch, tile);
  auto total = op.identity();
#pragma unroll 1
  for (int pass = 0; pass < tiling.passes && tile.extent[dim::step] > 0; ++pass) {
    if (pass > 0) {
      if constexpr (has_bulk_copy) fence_before_bulk_copy();
      __syncthreads();
    }
    inputs.start_loads(tiling, tile);
    inputs.await_loads();
    if constexpr (Operator::inputs == 1) {
      if (tiling.short_lines) return sum_short_lines(tiling, op, tile, inputs);
    }
#pragma unroll 1
    for (std::uint32_t item = threadIdx.x; item < Run::count(tiling, tile); item += tile_threads) {
      const Run run(tiling, tile, item);
      const auto own = run.reader(tiling, inputs).total(op);
      if (tiling.cooperative) {
        total = pass == 0 ? own : op.combine(total, own);
      } else if (run.inside) {
        write_total(tiling, tile.line_offset(tiling, role::output, run.column, run.row), own);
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
    write_total(tiling, tile.line_offset(tiling, role::output, run.column, run.row), total);
  }
}

}  // namespace upsweep::gpu
