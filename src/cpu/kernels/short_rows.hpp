// Scalar kernels, for rows so short that packs cost more to set up and to pad than they save.
#pragma once

#include "cpu/kernels/run.hpp"

namespace upsweep::cpu {
namespace {

inline constexpr int short_sum_steps = 7;
inline constexpr int short_scan_steps = 15;

/// 16-bit floats are slow to convert one at a time. Their short rows go across, as the recurrence's
/// do.
template <class Op>
constexpr bool has_short_kernels = Op::inputs == 1 && !detail::is_half<typename Op::Input>;

UPSWEEP_INLINE bool has_short_rows(const Tile& tile, int most_steps) {
  return tile.edges == nullptr && tile.steps.size <= most_steps;
}

/// Calls `function(step, element)` for each step of a short run.
template <class Op, int Most, class Function>
UPSWEEP_INLINE void for_each_step(const Tile& tile, int64_t index, const Function& function) {
  const char* first = tile.data[role::input] + index * tile.runs.stride[role::input];
  prefetch(first, tile.ahead[role::input]);
#pragma GCC unroll 16
  for (int step = 0; step < Most; ++step) {
    if (step == tile.steps.size) break;
    function(step, *reinterpret_cast<const typename Op::Input*>(
                       first + step * tile.steps.stride[role::input]));
  }
}

template <class Op>
void sum_short_rows(const Tile tile) {
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    auto total = Op::identity();
    for_each_step<Op, short_sum_steps>(
        tile, index, [&](int, auto x) UPSWEEP_INLINE_LAMBDA { total = Op::append(total, x); });
    static_cast<LaneOf<Op>*>(tile.totals)[index] = total;
  }
}

template <class Op>
void cumsum_short_rows(const Tile tile) {
  using Lane = LaneOf<Op>;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    char* first = tile.data[role::output] + index * tile.runs.stride[role::output];
    prefetch(first, tile.ahead[role::output]);
    const auto write = [&](int64_t step, Lane sum) UPSWEEP_INLINE_LAMBDA {
      *reinterpret_cast<typename Op::Output*>(first + step * tile.steps.stride[role::output]) =
          Op::finish(sum);
    };
    Lane sum = static_cast<const Lane*>(tile.starts)[index * tile.start_stride];
    if (!tile.exclusive) {
      for_each_step<Op, short_scan_steps>(tile, index, [&](int step, auto x) UPSWEEP_INLINE_LAMBDA {
        write(step, sum = Op::append(sum, x));
      });
      continue;
    }
    for_each_step<Op, short_scan_steps>(tile, index, [&](int step, auto x) UPSWEEP_INLINE_LAMBDA {
      write(step, step == 0 && tile.leads_with_zero ? 0 : sum);
      sum = Op::append(sum, x);
    });
    if (tile.include_total) write(tile.steps.size, sum);
  }
}

}  // namespace
}  // namespace upsweep::cpu
