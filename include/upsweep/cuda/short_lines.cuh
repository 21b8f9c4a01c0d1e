// Tiles of lines so short that finding a line costs more than walking it. Each thread takes several
// whole lines at a time, and walks them side by side.
#pragma once

#include "upsweep/cuda/run.cuh"

namespace upsweep::gpu {

template <class Operator>
class ShortLines {
 public:
  static constexpr int count = 4;

  /// Each line's column and batch row. A line beyond the tile's edge reads as zeros.
  std::uint32_t column[count];
  std::uint32_t row[count];
  bool inside[count];

  /// Calls `visit` with each of the thread's sets of lines.
  template <class Visit>
  static UPSWEEP_DEVICE void for_each(const Tiling& tiling, const Tile& tile,
                                      const Inputs<Operator>& inputs, Visit visit) {
    const std::uint32_t lines = tiling.columns.value * tile.extent[dim::batch];
#pragma unroll 1
    for (std::uint32_t first = threadIdx.x; first < lines; first += count * tile_threads) {
      ShortLines set(tiling, tile, inputs, first);
      visit(set);
    }
  }

  /// Calls `visit(line, step)` for the next step of every line.
  template <class Visit>
  UPSWEEP_DEVICE void step(Visit visit) {
    Step<Operator> steps[count] = {};
#pragma unroll
    for (int line = 0; line < count; ++line) {
      if (inside[line]) steps[line] = readers_[line].next();
    }
#pragma unroll
    for (int line = 0; line < count; ++line) {
      // A caller's operator must see only values that are in the input.
      if (TakesInitial<Operator> || inside[line]) visit(line, steps[line]);
    }
  }

 private:
  UPSWEEP_DEVICE ShortLines(const Tiling& tiling, const Tile& tile, const Inputs<Operator>& inputs,
                            std::uint32_t first) {
#pragma unroll
    for (int line = 0; line < count; ++line) {
      row[line] = first + line * tile_threads;
      column[line] = tiling.columns.split(row[line]);
      inside[line] = column[line] < tile.extent[dim::column] && row[line] < tile.extent[dim::batch];
      readers_[line] = inputs.reader(tiling, column[line], row[line], 0, 0);
    }
  }

  Reader<Operator> readers_[count];
};

}  // namespace upsweep::gpu
