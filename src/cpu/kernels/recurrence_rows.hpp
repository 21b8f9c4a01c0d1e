// The recurrence along rows. A pack holds the maps of consecutive steps.
#pragma once

#include "cpu/kernels/run.hpp"

namespace upsweep::cpu {
namespace {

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
