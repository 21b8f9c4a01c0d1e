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
    index = tiling.runs.split(item);
    row = item;
    first = index * tiling.run_steps.value;
    inside = column < tile.extent[dim::column] && row < tile.extent[dim::batch];
    steps = inside ? min(max(tile.extent[dim::step] - first, 0), tiling.run_steps.value) : 0;
  }

  /// The runs in a tile. If they cooperate, there is at most one for each thread.
  static UPSWEEP_DEVICE std::uint32_t count(const Tiling& tiling, const Tile& tile) {
    return tiling.cooperative ? blockDim.x
                              : tiling.columns.value * tiling.runs.value * tile.extent[dim::batch];
  }

  /// The byte offset of the line's step 0, or of its first segment, in global memory.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t line_offset(const Tiling& tiling, const Tile& tile,
                                                        int operand) const {
    return tile.offset[operand] +
           static_cast<std::uint32_t>(column) * tiling.dims[dim::column].stride[operand] +
           static_cast<std::uint32_t>(row) * tiling.dims[dim::batch].stride[operand];
  }

  /// The offset of the run's first element in shared memory.
  [[nodiscard]] UPSWEEP_DEVICE int shared_offset(const Staging& staging, int origin) const {
    return origin + column * staging.pitch[dim::column] + first * staging.pitch[dim::step] +
           row * staging.pitch[dim::batch];
  }
};

/// The inputs of one step, for an operator with one or with two.
template <class Operator, int Count = Operator::inputs>
struct Step {
  typename Operator::Input x;

  template <class State>
  [[nodiscard]] UPSWEEP_DEVICE State extend(const Operator& op, const State& state) const {
    return op.append(state, x);
  }
};

template <class Operator>
struct Step<Operator, 2> {
  typename Operator::Input x;
  typename Operator::Second second;

  template <class State>
  [[nodiscard]] UPSWEEP_DEVICE State extend(const Operator& op, const State& state) const {
    return op.append(state, x, second);
  }
};

/// Reads a run's inputs from shared memory.
template <class Operator>
class Reader {
 public:
  UPSWEEP_DEVICE Reader(const Tiling& tiling, const Inputs<Operator>& inputs, const Run& run)
      : tiling_(tiling), step_(run.first), end_(run.first + run.steps) {
#pragma unroll
    for (int operand = 0; operand < Operator::inputs; ++operand) {
      at_[operand] = run.shared_offset(tiling.staging[operand], inputs.origin[operand]);
    }
  }

  UPSWEEP_DEVICE Step<Operator> next() {
    ++step_;
    if constexpr (Operator::inputs == 1) {
      return {take(role::input)};
    } else {
      using Second = typename Operator::Second;
      const detail::Operand& second = tiling_.operands[role::second];
      if constexpr (std::is_same_v<Second, double>) {
        if (second.data == nullptr) {
          return {take(role::input), detail::bit_cast<double>(second.scalar[0])};
        }
      }
      return {take(role::input), detail::convert<Second>(take(role::second))};
    }
  }

  /// The last step read, counted from the tile's first.
  [[nodiscard]] UPSWEEP_DEVICE int position() const { return step_ - 1; }

  /// Calls `visit(step, position)` for each remaining step. Steps are read a few at a time, since
  /// the compiler cannot move a read above a visitor's store to shared memory.
  template <int Ahead, class Visit>
  UPSWEEP_DEVICE void for_each(Visit visit) {
#pragma unroll 1
    while (step_ + Ahead <= end_) {
      Step<Operator> steps[Ahead];
#pragma unroll
      for (int i = 0; i < Ahead; ++i) steps[i] = next();
#pragma unroll
      for (int i = 0; i < Ahead; ++i) visit(steps[i], step_ - Ahead + i);
    }
    if constexpr (Ahead > 1) for_each<Ahead == 8 ? 2 : 1>(visit);
  }

 private:
  UPSWEEP_DEVICE typename Operator::Input take(int operand) {
    const auto value = *shared_at<typename Operator::Input>(at_[operand]);
    at_[operand] += tiling_.staging[operand].pitch[dim::step];
    return value;
  }

  const Tiling& tiling_;
  int at_[Operator::inputs];
  int step_;
  int end_;
};

/// Steps to read at a time: many for a cheap step, and few where each brings much code.
template <class Operator, bool Segmented>
inline constexpr int read_ahead = sizeof(typename Operator::Input) > 8                ? 1
                                  : Segmented || sizeof(typename Operator::State) > 8 ? 4
                                                                                      : 8;

/// The state of a run's first step alone, for a run that does not open its line.
template <class Operator>
UPSWEEP_DEVICE typename Operator::State lift(const Operator& op, const Step<Operator>& step) {
  if constexpr (requires { op.lift(step.x, 1.0); }) {
    return op.lift(step.x, step.second);
  } else {
    return step.extend(op, op.identity());
  }
}

}  // namespace upsweep::gpu
