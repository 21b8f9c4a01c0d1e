// A thread's share of a tile: consecutive steps of one line.
#pragma once

#include "upsweep/cuda/tile.cuh"

namespace upsweep::gpu {

struct Run {
  int column;
  /// The run's place among those of its line in this tile.
  int index;
  int row;
  /// Its first step, counted from the tile's, and how many it has: none past the tile's edge.
  int first;
  int steps;
  /// Whether its line exists.
  bool inside;

  /// Columns vary fastest, so that a warp's lanes touch neighbouring elements where there are any.
  UPSWEEP_DEVICE Run(const Tiling& tiling, const Tile& tile, std::uint32_t item) {
    column = tiling.columns.split(item);
    column -= static_cast<unsigned>(column) / warp_size * tiling.warp_overlap;
    index = tiling.runs.split(item);
    row = item;
    first = index * tiling.run_steps.value;
    inside = column < tile.extent[dim::column] && row < tile.extent[dim::batch];
    steps = inside ? min(max(tile.extent[dim::step] - first, 0), tiling.run_steps.value) : 0;
  }

  /// The runs in a tile. If they cooperate, there is at most one for each thread.
  static UPSWEEP_DEVICE std::uint32_t count(const Tiling& tiling, const Tile& tile) {
    return tiling.cooperative ? tile_threads
                              : tiling.columns.value * tiling.runs.value * tile.extent[dim::batch];
  }

  template <class Operator>
  [[nodiscard]] UPSWEEP_DEVICE Reader<Operator> reader(const Tiling& tiling,
                                                       const Inputs<Operator>& inputs) const {
    return inputs.reader(tiling, column, row, first, steps);
  }
};

}  // namespace upsweep::gpu
