// Kernels for tiles of several columns. A pack holds neighbouring columns, and each lane goes
// through its steps one by one.
#pragma once

#include "cpu/kernels/run.hpp"

namespace upsweep::cpu {
namespace {

/// Calls `function(begin, end, column, count)` for a few steps of one pack at a time. Between calls
/// its state waits in memory, so tiles of a few packs go deeper. So do transposed ones, to use the
/// whole of each cache line that they load.
template <class Lane, class Function>
UPSWEEP_INLINE void for_each_patch(const Tile& tile, int64_t steps, const Function& function) {
  const bool transposed =
      tile.columns.stride[role::input] >= cache_line_bytes ||
      (tile.data[role::output] != nullptr && tile.columns.stride[role::output] >= cache_line_bytes);
  const bool few = tile.columns.size <= 4 * Pack<Lane>::lanes && !tile.streams;
  const int64_t depth = tile.columns.size <= Pack<Lane>::lanes ? steps
                        : transposed                           ? 64
                        : few                                  ? 16
                                                               : wide_tile_depth;
  for (int64_t begin = 0; begin < steps; begin += depth) {
    const int64_t end = begin + depth < steps ? begin + depth : steps;
    for_each_pack<Lane>(tile.columns.size, [&](int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
      function(begin, end, column, count);
    });
  }
}

template <class Op, Spacing Spaced>
void sum_columns(const Tile tile) {
  using Lane = LaneOf<Op>;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::columns, Spaced> run(tile, index);
    Lane* totals = static_cast<Lane*>(tile.totals) + index * tile.columns.size;
    for (int64_t column = 0; run.size() == 0 && column < tile.columns.size;
         column += Pack<Lane>::lanes) {
      store<Lane>(Pack<Lane>::all(0), totals + column);
    }
    for_each_patch<Lane>(
        tile, run.size(),
        [&](int64_t begin, int64_t end, int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
          auto total = begin == 0 ? Pack<Lane>::all(Op::identity()) : load<Lane>(totals + column);
          const auto add = [&](int64_t step) UPSWEEP_INLINE_LAMBDA {
            total = total + run.input(step, column, count);
          };
          // Counting so few steps would cost as much as adding them.
          if (Spaced == Spacing::forward && end - begin == wide_tile_depth) {
            unrolled<wide_tile_depth>([&](int step) UPSWEEP_INLINE_LAMBDA { add(begin + step); });
          } else {
            for (int64_t step = begin; step < end; ++step) add(step);
          }
          store<Lane>(total, totals + column);
        });
  }
}

/// Sums a few dense columns at the speed of many, by reading several steps as one wider step.
template <class Op>
void sum_narrow_columns(const Tile& tile) {
  using Lane = LaneOf<Op>;
  constexpr int64_t fold = 16;
  constexpr int64_t most_columns = 24;
  const int64_t columns = tile.columns.size;
  if (columns > most_columns || tile.edges != nullptr || tile.steps.size < fold * (columns + 2) ||
      tile.steps.stride[role::input] != columns * bytes_of<typename Op::Input>) {
    return sum_columns<Op, Spacing::forward>(tile);
  }
  Lane partial[2][fold * most_columns + state_padding / sizeof(Lane)];
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    Tile wide = tile;
    wide.runs.size = 1;
    wide.data[role::input] += index * tile.runs.stride[role::input];
    wide.steps.size /= fold;
    wide.steps.stride[role::input] *= fold;
    wide.columns.size *= fold;
    wide.totals = partial[0];
    sum_columns<Op, Spacing::forward>(wide);

    wide.data[role::input] += wide.steps.size * wide.steps.stride[role::input];
    wide.steps.size = 1;
    wide.columns.size = tile.steps.size % fold * columns;
    wide.totals = partial[1];
    sum_columns<Op, Spacing::forward>(wide);
    for (int64_t i = 0; i < wide.columns.size; ++i) partial[0][i] += partial[1][i];

    for (int64_t half = fold / 2 * columns; half >= columns; half /= 2) {
      for (int64_t i = 0; i < half; ++i) partial[0][i] += partial[0][i + half];
    }
    memcpy(static_cast<Lane*>(tile.totals) + index * columns, partial[0], columns * sizeof(Lane));
  }
}

template <class Op, Spacing Spaced>
void cumsum_columns(const Tile tile) {
  using Lane = LaneOf<Op>;
  auto* totals = static_cast<Lane*>(tile.totals);
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::columns, Spaced> run(tile, index);
    const Lane* starts = static_cast<const Lane*>(tile.starts) + index * tile.start_stride;
    for_each_patch<Lane>(
        tile, run.size(),
        [&](int64_t begin, int64_t end, int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
          // The run's own total is kept apart from its start, to be the one that sum_columns gives.
          const auto start = load<Lane>(starts + column);
          auto total = begin == 0 ? Pack<Lane>::all(Op::identity()) : load<Lane>(totals + column);
          auto before = begin == 0 && tile.leads_with_zero ? Pack<Lane>::all(0) : start + total;
          for (int64_t step = begin; step < end; ++step) {
            total = total + run.input(step, column, count);
            const auto sums = start + total;
            run.write(chosen(tile.exclusive, before, sums), step, column, count);
            before = sums;
          }
          if (tile.include_total && end == run.size()) run.write(before, end, column, count);
          store<Lane>(total, totals + column);
        });
  }
  finish_streaming(tile.streams);
}

/// Affine::scale for each lane. Exponents stay in memory, since few steps change one.
UPSWEEP_INLINE Pack<double> scale(const Pack<double>& mantissas, double* exponents,
                                  const Pack<double>& factors) {
  const auto products = mantissas * factors;
  decltype(products.part[0] < 0) extreme{};
  unrolled<parts>([&](int p) UPSWEEP_INLINE_LAMBDA {
    const auto size = reinterpret_cast<Vector<double>>(
        reinterpret_cast<Vector<uint64_t>>(products.part[p]) << 1 >> 1);
    extreme |= ~(size < 0x1p900) | ((size < 0x1p-900) & (mantissas.part[p] != 0));
  });
  if (!any_lane(extreme)) [[likely]] {
    return products;
  }
  double own[Pack<double>::lanes];
  double other[Pack<double>::lanes];
  store<double>(mantissas, own);
  store<double>(factors, other);
#pragma GCC unroll 1
  for (int lane = 0; lane < Pack<double>::lanes; ++lane) {
    Affine product{own[lane], exponents[lane], 0};
    product.scale(other[lane]);
    own[lane] = product.mantissa;
    exponents[lane] = product.exponent;
  }
  return load<double>(own);
}

template <class Op, Spacing Spaced>
void compose_columns(const Tile tile) {
  constexpr int lanes = Pack<double>::lanes;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::columns, Spaced> run(tile, index);
    Affine* totals = static_cast<Affine*>(tile.totals) + index * tile.columns.size;
    for_each_pack<double>(tile.columns.size, [&](int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
      double exponents[lanes] = {};
      auto mantissas = Pack<double>::all(1);
      auto offsets = mantissas;
      for (int64_t step = 0; step < run.size(); ++step) {
        const auto a = padded(run.factors(step, column, count), count, 1.0);
        const auto b = run.input(step, column, count);
        mantissas = scale(mantissas, exponents, a);
        offsets = step == 0 ? b : a * offsets + b;
      }
      store<double>(mantissas, &totals[column].mantissa, sizeof(Affine), count);
      store<double>(load<double>(exponents), &totals[column].exponent, sizeof(Affine), count);
      store<double>(offsets, &totals[column].offset, sizeof(Affine), count);
    });
  }
}

template <class Op, Spacing Spaced>
void linear_scan_columns(const Tile tile) {
  auto* states = static_cast<double*>(tile.totals);
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::columns, Spaced> run(tile, index);
    const double* starts = static_cast<const double*>(tile.starts) + index * tile.start_stride;
    for_each_patch<double>(
        tile, run.size(),
        [&](int64_t begin, int64_t end, int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
          auto h = load<double>((begin == 0 ? starts : states) + column);
          for (int64_t step = begin; step < end; ++step) {
            h = run.factors(step, column, count) * h + run.input(step, column, count);
            run.write(h, step, column, count);
          }
          store<double>(h, states + column);
        });
  }
  finish_streaming(tile.streams);
}

}  // namespace
}  // namespace upsweep::cpu
