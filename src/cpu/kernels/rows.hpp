// Sums along rows: tiles of one column. A pack holds consecutive steps, counted from the run's
// first.
//
// Kernels take their tile by value: no store can then change it, so it stays in registers.
#pragma once

#include "cpu/kernels/run.hpp"

namespace upsweep::cpu {
namespace {

/// A sum in two packs that take turns, so that an addition need not wait for the one before.
template <class Op>
class RowTotal {
 public:
  using Lane = LaneOf<Op>;

  UPSWEEP_INLINE void add(const Pack<Lane>& terms) {
    const Pack<Lane> sum = next_ + terms;
    next_ = other_;
    other_ = sum;
  }

  [[nodiscard]] UPSWEEP_INLINE Lane sum() const { return sum_of_lanes(next_ + other_); }

 private:
  Pack<Lane> next_ = Pack<Lane>::all(Op::identity());
  Pack<Lane> other_ = next_;
};

template <class Op, Spacing Spaced>
void sum_rows(const Tile tile) {
  using Lane = LaneOf<Op>;
  constexpr int lanes = Pack<Lane>::lanes;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::steps, Spaced> run(tile, index);
    RowTotal<Op> total;
    int64_t step = 0;
    for (; Spaced != Spacing::any && step + 2 * lanes <= run.size(); step += 2 * lanes) {
      total.add(run.input(step, 0, lanes));
      total.add(run.input(step + lanes, 0, lanes));
    }
    for_each_pack<Lane>(
        run.size() - step,
        [&](int64_t rest, int count) UPSWEEP_INLINE_LAMBDA {
          total.add(padded(run.input(step + rest, 0, count), count, Op::identity()));
        },
        tile.edges != nullptr);
    // An empty sum is +0. Adding that to -0 needs no branch.
    static constexpr Lane starts[] = {static_cast<Lane>(-0.0), 0};
    static_cast<Lane*>(tile.totals)[index] = starts[run.size() == 0] + total.sum();
  }
}

template <class Op, Spacing Spaced>
void cumsum_rows(const Tile tile) {
  using Lane = LaneOf<Op>;
  // Where nearly all segments are empty, the branch round them is easy to predict.
  const bool ragged =
      tile.edges != nullptr && 2 * (tile.edges[tile.runs.size] - tile.edges[0]) > tile.runs.size;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::steps, Spaced> run(tile, index);
    auto carry = Pack<Lane>::all(static_cast<const Lane*>(tile.starts)[index * tile.start_stride]);
    auto before = tile.leads_with_zero ? Pack<Lane>::all(0) : carry;
    RowTotal<Op> total;
    const auto advance = [&](int64_t step, int count) UPSWEEP_INLINE_LAMBDA {
      const auto terms = padded(run.input(step, 0, count), count, Op::identity());
      if (tile.keeps_totals) total.add(terms);
      const auto local = running_sums(terms);
      const auto sums = carry + local;
      // Equal to the last of `sums`, but keeps the shuffle out of the chain from pack to pack.
      carry = carry + spread_last(local);
      const auto results = tile.exclusive ? shifted(before, sums) : sums;
      before = sums;
      return results;
    };
    int64_t done = 0;
    if constexpr (detail::is_half<typename Op::Output> && Spaced != Spacing::any) {
      // Rounding would make each pack's chain of instructions too long for the processor to overlap
      // with the next ones, so it has a loop of its own.
      constexpr int lanes = Pack<Lane>::lanes;
      constexpr int packs = 32;
      for (Pack<Lane> held[packs]; done + packs * lanes <= run.size(); done += packs * lanes) {
        for (int i = 0; i < packs; ++i) held[i] = advance(done + i * lanes, lanes);
        for (int i = 0; i < packs; ++i) run.write(held[i], done + i * lanes, 0, lanes);
      }
    }
    for_each_pack<Lane>(
        run.size() - done,
        [&](int64_t step, int count) UPSWEEP_INLINE_LAMBDA {
          run.write(advance(done + step, count), done + step, 0, count);
        },
        ragged);
    if (tile.include_total) run.write(carry, run.size(), 0, 1);
    if (tile.keeps_totals) *static_cast<Lane*>(tile.totals) = total.sum();
  }
  finish_streaming(tile.streams);
}

}  // namespace
}  // namespace upsweep::cpu
