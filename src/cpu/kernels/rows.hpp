// Kernels for tiles of one column. A pack holds consecutive steps, counted from the run's first.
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
    for_each_pack<Lane>(run.size() - step, [&](int64_t rest, int count) UPSWEEP_INLINE_LAMBDA {
      total.add(padded(run.input(step + rest, 0, count), count, Op::identity()));
    });
    static_cast<Lane*>(tile.totals)[index] = total.sum();
  }
}

template <class Op, Spacing Spaced>
void cumsum_rows(const Tile tile) {
  using Lane = LaneOf<Op>;
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::steps, Spaced> run(tile, index);
    auto carry = Pack<Lane>::all(static_cast<const Lane*>(tile.starts)[index * tile.start_stride]);
    auto before = tile.leads_with_zero ? Pack<Lane>::all(0) : carry;
    RowTotal<Op> total;
    for_each_pack<Lane>(run.size(), [&](int64_t step, int count) UPSWEEP_INLINE_LAMBDA {
      const auto terms = padded(run.input(step, 0, count), count, Op::identity());
      if (tile.keeps_totals) total.add(terms);
      const auto local = running_sums(terms);
      const auto sums = carry + local;
      // Equal to the last of `sums`, but keeps the shuffle out of the chain from pack to pack.
      carry = carry + spread_last(local);
      run.write(tile.exclusive ? shifted(before, sums) : sums, step, 0, count);
      before = sums;
    });
    if (tile.include_total) run.write(carry, run.size(), 0, 1);
    if (tile.keeps_totals) *static_cast<Lane*>(tile.totals) = total.sum();
  }
  finish_streaming(tile.streams);
}

inline constexpr int short_row_steps = 7;

/// Whether runs are so short that a pack would be mostly padding, and a scalar loop is faster. That
/// is never so for 16-bit floats, which are slow to convert one at a time.
template <class Op>
UPSWEEP_INLINE bool has_short_rows(const Tile& tile) {
  return !detail::is_half<typename Op::Input> && tile.edges == nullptr &&
         tile.steps.size <= short_row_steps;
}

/// Calls `function(step, element)` for each step of a short run.
template <class Op, class Function>
UPSWEEP_INLINE void for_each_step(const Tile& tile, int64_t index, const Function& function) {
  const char* first = tile.data[role::input] + index * tile.runs.stride[role::input];
  prefetch(first, tile.ahead[role::input]);
#pragma GCC unroll 8
  for (int step = 0; step < short_row_steps; ++step) {
    if (step == tile.steps.size) break;
    function(step, *reinterpret_cast<const typename Op::Input*>(
                       first + step * tile.steps.stride[role::input]));
  }
}

template <class Op>
void sum_short_rows(const Tile tile) {
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    auto total = Op::identity();
    for_each_step<Op>(tile, index,
                      [&](int, auto x) UPSWEEP_INLINE_LAMBDA { total = Op::append(total, x); });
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
      for_each_step<Op>(tile, index, [&](int step, auto x) UPSWEEP_INLINE_LAMBDA {
        write(step, sum = Op::append(sum, x));
      });
      continue;
    }
    for_each_step<Op>(tile, index, [&](int step, auto x) UPSWEEP_INLINE_LAMBDA {
      write(step, step == 0 && tile.leads_with_zero ? 0 : sum);
      sum = Op::append(sum, x);
    });
    if (tile.include_total) write(tile.steps.size, sum);
  }
}

/// For each lane, the map h -> a * h + b.
struct Maps {
  Pack<double> a;
  Pack<double> b;

  /// Lanes past the run's end get the map that changes nothing.
  template <class Source>
  UPSWEEP_INLINE static Maps read(const Source& run, int64_t step, int count) {
    return {padded(run.factors(step, 0, count), count, 1.0),
            padded(run.input(step, 0, count), count, -0.0)};
  }

  /// Whether every product of these factors is a normal number, or has a zero among them.
  [[nodiscard]] UPSWEEP_INLINE bool compose_safely() const {
    decltype(a.part[0] < 0) unsafe{};
    unrolled<parts>([&](int p) UPSWEEP_INLINE_LAMBDA {
      const auto square = a.part[p] * a.part[p];
      unsafe |= ~(square < 0x1p240) | ((square < 0x1p-240) & (a.part[p] != 0));
    });
    return !any_lane(unsafe);
  }

  /// Each lane's map after those before it.
  template <int Size = 1>
  [[nodiscard]] UPSWEEP_INLINE Maps composed() const {
    if constexpr (Size == Pack<double>::lanes) {
      return *this;
    } else {
      return Maps{a * preceding<Size>(a, 1.0), a * preceding<Size>(b, -0.0) + b}
          .composed<2 * Size>();
    }
  }

  /// Goes through the lanes one at a time, as extreme factors need. Gives each one's offset.
  /// If the first lane `begins` a stretch, it replaces the state.
  UPSWEEP_INLINE Pack<double> append_each(Affine& state, bool begins) const {
    double factors[Pack<double>::lanes];
    double values[Pack<double>::lanes];
    store<double>(a, factors);
    store<double>(b, values);
    using Op = detail::Recurrence<double>;
#pragma GCC unroll 1
    for (int lane = 0; lane < Pack<double>::lanes; ++lane) {
      state = begins && lane == 0 ? Op::lift(values[0], factors[0])
                                  : Op::append(state, values[lane], factors[lane]);
      values[lane] = state.offset;
    }
    return load<double>(values);
  }
};

template <class Op, Spacing Spaced>
void compose_rows(const Tile tile) {
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::steps, Spaced> run(tile, index);
    Affine state = Op::identity();
    for_each_pack<double>(run.size(), [&](int64_t step, int count) UPSWEEP_INLINE_LAMBDA {
      const Maps maps = Maps::read(run, step, count);
      if (maps.compose_safely()) [[likely]] {
        const Maps all = maps.composed();
        state = Op::combine(state, {all.a.last(), 0, all.b.last()});
      } else {
        maps.append_each(state, step == 0);
      }
    });
    static_cast<Affine*>(tile.totals)[index] = state;
  }
}

template <class Op, Spacing Spaced>
void linear_scan_rows(const Tile tile) {
  for (int64_t index = 0; index < tile.runs.size; ++index) {
    const Run<Op, Lanes::steps, Spaced> run(tile, index);
    auto h = Pack<double>::all(static_cast<const double*>(tile.starts)[index * tile.start_stride]);
    for_each_pack<double>(run.size(), [&](int64_t step, int count) UPSWEEP_INLINE_LAMBDA {
      const Maps maps = Maps::read(run, step, count);
      if (maps.compose_safely()) [[likely]] {
        const Maps all = maps.composed();
        run.write(all.a * h + all.b, step, 0, count);
        h = spread_last(all.a) * h + spread_last(all.b);
      } else {
        Affine state = Op::start(h.last());
        run.write(maps.append_each(state, false), step, 0, count);
        h = Pack<double>::all(state.offset);
      }
    });
    *static_cast<double*>(tile.totals) = h.last();
  }
  finish_streaming(tile.streams);
}

}  // namespace
}  // namespace upsweep::cpu
