// One run of a tile, as the row and column kernels read and write it.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/kernels/pack.hpp"

namespace upsweep::cpu {
namespace {

using detail::Affine;
using detail::Dim;
namespace role = detail::role;

/// What an operator's vectors hold: sums, or the recurrence's h.
template <class Op>
using LaneOf = std::conditional_t<Op::inputs == 2, double, typename Op::State>;

/// How the lanes of a pack lie in the input and the output. The first two make strides constants.
enum class Spacing { forward, backward, any };

/// A pack's lanes are steps in a row kernel, and columns in a column kernel.
enum class Lanes { steps, columns };

template <class Op, Lanes Along, Spacing Spaced>
class Run {
 public:
  using Lane = LaneOf<Op>;

  UPSWEEP_INLINE Run(const Tile& tile, int64_t index) : tile_(tile), size_(tile.steps.size) {
    const int64_t first = tile.edges != nullptr ? tile.edges[index] : 0;
    if (tile.edges != nullptr) size_ = tile.edges[index + 1] - first;
    unrolled<3>([&](int operand) UPSWEEP_INLINE_LAMBDA {
      origin_[operand] = index * tile.runs.stride[operand] + first * step_stride(operand);
    });
  }

  [[nodiscard]] UPSWEEP_INLINE int64_t size() const { return size_; }

  [[nodiscard]] UPSWEEP_INLINE Pack<Lane> input(int64_t step, int64_t column, int count) const {
    return read(role::input, step, column, count);
  }

  [[nodiscard]] UPSWEEP_INLINE Pack<Lane> factors(int64_t step, int64_t column, int count) const {
    if (tile_.data[role::second] == nullptr) return Pack<Lane>::all(tile_.factor);
    return read(role::second, step, column, count);
  }

  UPSWEEP_INLINE void write(const Pack<Lane>& pack, int64_t step, int64_t column, int count) const {
    char* first = address(role::output, step, column);
    if (!tile_.streams) fetch_ahead(role::output, first, step);
    store<typename Op::Output>(pack, first, lane_stride(role::output), count, tile_.streams);
  }

 private:
  [[nodiscard]] UPSWEEP_INLINE int64_t lane_stride(int operand) const {
    if (Spaced == Spacing::any || operand == role::second) {
      return Along == Lanes::steps ? tile_.steps.stride[operand] : tile_.columns.stride[operand];
    }
    const int64_t size =
        operand == role::input ? bytes_of<typename Op::Input> : bytes_of<typename Op::Output>;
    return Spaced == Spacing::forward ? size : -size;
  }

  [[nodiscard]] UPSWEEP_INLINE int64_t step_stride(int operand) const {
    return Along == Lanes::steps ? lane_stride(operand) : tile_.steps.stride[operand];
  }

  [[nodiscard]] UPSWEEP_INLINE char* address(int operand, int64_t step, int64_t column) const {
    return tile_.data[operand] +
           (origin_[operand] + step * step_stride(operand) + column * lane_stride(operand));
  }

  UPSWEEP_INLINE void fetch_ahead(int operand, const char* first, int64_t step) const {
    // Columns that lie apart have cache lines of their own, so the steps take turns at them.
    const bool apart = Along == Lanes::columns && Spaced == Spacing::any;
    const int64_t lane = apart ? step & (Pack<Lane>::lanes - 1) : 0;
    prefetch(first, tile_.ahead[operand] + lane * lane_stride(operand));
  }

  [[nodiscard]] UPSWEEP_INLINE Pack<Lane> read(int operand, int64_t step, int64_t column,
                                               int count) const {
    const char* first = address(operand, step, column);
    fetch_ahead(operand, first, step);
    return load<Lane, typename Op::Input>(first, lane_stride(operand), count);
  }

  const Tile& tile_;
  int64_t size_;
  int64_t origin_[3];
};

/// How the elements along `dim` are spaced. A reduction has no output to consider.
template <class Op>
UPSWEEP_INLINE Spacing spacing_of(const Dim& dim, bool writes) {
  const auto is = [&](int64_t direction) UPSWEEP_INLINE_LAMBDA {
    return dim.stride[role::input] == direction * bytes_of<typename Op::Input> &&
           (!writes || dim.stride[role::output] == direction * bytes_of<typename Op::Output>);
  };
  if (is(1)) return Spacing::forward;
  return is(-1) ? Spacing::backward : Spacing::any;
}

}  // namespace
}  // namespace upsweep::cpu
