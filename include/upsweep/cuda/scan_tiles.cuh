// The scan kernel: load a tile, total each run, pass the totals on, scan each run, store the tile.
#pragma once

#include "upsweep/cuda/segments.cuh"
#include "upsweep/cuda/short_lines.cuh"

namespace upsweep::gpu {

/// One thread's work on one run. `Lines` is Unsegmented or Segmented.
template <class Operator, class Lines>
class RunScanner {
 public:
  using State = typename Operator::State;
  using Output = typename Operator::Output;

  UPSWEEP_DEVICE RunScanner(const Tiling& tiling, const Operator& op, const Tile& tile,
                            const Lines& lines, const Inputs<Operator>& inputs, const Run& run)
      : tiling_(tiling),
        op_(op),
        tile_(tile),
        lines_(lines),
        run_(run),
        reader_(run.reader(tiling, inputs)),
        start_(lines.start(run.index)) {}

  /// The state before the run's first step. If runs cooperate, every thread calls this.
  [[nodiscard]] UPSWEEP_DEVICE State prefix(const Scratch& scratch) const {
    State prefix = opens() && run_.inside ? opening(start_.segment) : op_.identity();
    if (elementwise || !tiling_.cooperative) return prefix;

    int floor = tiling_.run_steps.divide(max(start_.begin, 0));
    const State total = run_total(prefix, floor);
    const RunStates<Operator> states(tiling_, op_, run_);
    const int runs = tiling_.runs.value;
    states.scan(total, floor, runs);
    if (!opens() && run_.index > 0) prefix = states[run_.index - 1];
    if (tiling_.tree.levels == 0) return prefix;

    const State carry = Carry(tiling_, scratch, op_, tile_, run_, lines_.history())
                            .exchange(run_.inside ? states[runs - 1] : total, true);
    if (start_.begin >= 0) return prefix;
    return run_.index == 0 ? carry : op_.combine(carry, prefix);
  }

  /// Writes the run's results from `output` on, in either memory, `stride` bytes apart.
  UPSWEEP_DEVICE void scan(State state, char* output, std::int64_t stride) {
    constexpr bool takes_exclusive = TakesExclusive<Operator>;
    Output before = exclusive_value(op_, state, opens() && !given_initial());
    // A segment with no `initial` restarts by selection, so lanes whose segments end at different
    // steps stay together.
    const auto visit = [&](const Step<Operator>& step, bool tail, auto... owned) {
      state = step.extend(op_, state);
      const Output after = op_.finish(state);
      [[maybe_unused]] const auto low_bits =
          static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(output));
      if ((((__funnelshift_r(owned, owned, low_bits) & 1) != 0) && ...)) {
        *reinterpret_cast<Output*>(output) = takes_exclusive && tiling_.exclusive ? before : after;
      }
      output += stride;
      before = tail ? Output{} : after;
      state = tail ? blank_state(op_) : state;
    };
    if constexpr (Lines::segmented) {
#pragma unroll 1
      for (std::uint32_t segment = start_.segment;
           given_initial() && reader_.position < reader_.end;) {
        const int position = reader_.position;
        visit(reader_.next(), false);
        if ((lines_.tails_from(position) & 1) == 0) continue;
        segment = lines_.after(segment, position);
        state = opening(segment);
        before = op_.finish(state);
      }
    }
    if (slots_in<State> == 1 && may_overlap_warps(sizeof(Output)) && tiling_.warp_overlap > 0) {
      reader_.for_each(lines_, [&, owned = owned_places()](const Step<Operator>& step, bool tail) {
        visit(step, tail, owned);
      });
    } else {
      reader_.for_each(lines_, visit);
    }
    if (takes_exclusive && tiling_.include_total && tile_.is_last(tiling_) &&
        static_cast<std::uint32_t>(tile_.extent[dim::step] - run_.first) <
            tiling_.run_steps.value) {
      *reinterpret_cast<Output*>(output) = before;
    }
  }

 private:
  static constexpr bool elementwise = requires { Operator::elementwise; };

  /// Whether the run's first step is the first of its line or segment.
  [[nodiscard]] UPSWEEP_DEVICE bool opens() const { return start_.begin == run_.first; }

  /// Where warps overlap, a sector is written by the one that has its first byte among the columns
  /// that the next lacks. Bit i says whether this thread writes a result that is i bytes into one.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t owned_places() const {
    const int first = run_.column - lane_index();
    const int into_warp = lane_index() * sizeof(Output);
    const int into_next = into_warp - (warp_size - tiling_.warp_overlap) * sizeof(Output);
    const auto up_to = [](int place) { return place < 0 ? 0 : ~0U >> max(31 - place, 0); };
    const bool leads = tile_.strip == 0 && first == 0;
    const bool ends =
        tile_.is_last_strip(tiling_) && first + warp_size >= tile_.extent[dim::column];
    return (leads ? ~0U : up_to(into_warp)) & ~(ends ? 0 : up_to(into_next));
  }

  [[nodiscard]] UPSWEEP_DEVICE bool given_initial() const {
    return tiling_.operands[role::initial].present;
  }

  [[nodiscard]] UPSWEEP_DEVICE State opening(std::uint32_t segment) const {
    if (!given_initial()) return blank_state(op_);
    return opening_state(op_, tiling_.operands[role::initial],
                         tile_.line_offset(tiling_, role::initial, run_.column, run_.row) +
                             segment * tiling_.dims[dim::step].stride[role::initial]);
  }

  /// The state after the run's last step, from `state` at its first. If a segment begins within the
  /// run, only the last such counts, and `floor`, the first run to join the state with, rises.
  UPSWEEP_DEVICE State run_total(State state, int& floor) const {
    Reader<Operator> reader = reader_;
    bool opened = opens();
    if constexpr (Lines::segmented) {
      const Span next = lines_.start(run_.index + 1);
      if (next.begin > run_.first && run_.steps > 0) {
        reader.skip_to(next.begin);
        state = opening(next.segment);
        floor = run_.index;
        opened = true;
      }
    }
    if (!opened) state = reader.begin_total(op_);
    return reader.fold(op_, state);
  }

  const Tiling& tiling_;
  const Operator& op_;
  const Tile& tile_;
  const Lines& lines_;
  const Run& run_;
  Reader<Operator> reader_;
  Span start_;
};

/// Where a tile's results go: to shared memory, or straight to global memory.
template <class Output>
class Results {
 public:
  std::int64_t stride;

  UPSWEEP_DEVICE Results(const Tiling& tiling, const Tile& tile, int input_origin)
      : tiling_(tiling), tile_(tile), input_origin_(input_origin) {
    stride = direct() ? tiling.dims[dim::step].stride[role::output] : staging().pitch[dim::step];
    if (!direct()) origin_ = staging().over_input ? input_origin : window().origin;
  }

  [[nodiscard]] UPSWEEP_DEVICE char* at(int column, int step, int row) const {
    if (!direct()) return shared_at(origin_ + staging().offset(column, step, row));
    return tiling_.operands[role::output].data +
           tile_.line_offset(tiling_, role::output, column, row) +
           (tile_.first_step + step) * stride;
  }

  /// Every thread calls this once it has written its results.
  UPSWEEP_DEVICE void flush() const {
    if (!direct()) window().store();
  }

 private:
  [[nodiscard]] UPSWEEP_DEVICE const Staging& staging() const {
    return tiling_.staging[role::output];
  }
  [[nodiscard]] UPSWEEP_DEVICE bool direct() const { return staging().transfer == Transfer::none; }
  [[nodiscard]] UPSWEEP_DEVICE Window<Output> window() const {
    return {tiling_, tile_, role::output, input_origin_};
  }

  const Tiling& tiling_;
  const Tile& tile_;
  int input_origin_;
  int origin_ = 0;
};

template <class Operator, class Output = typename Operator::Output>
UPSWEEP_DEVICE void scan_short_lines(const Tiling& tiling, const Operator& op, const Tile& tile,
                                     const Inputs<Operator>& inputs,
                                     const Results<Output>& results) {
  using Lines = ShortLines<Operator>;
  const detail::Operand& initial = tiling.operands[role::initial];
  Lines::for_each(tiling, tile, inputs, [&](Lines& lines) {
    typename Operator::State state[Lines::count];
    Output before[Lines::count];
    char* output[Lines::count];
#pragma unroll
    for (int line = 0; line < Lines::count; ++line) {
      state[line] = blank_state(op);
      before[line] = Output{};
      output[line] = results.at(lines.column[line], 0, lines.row[line]);
    }
    if (TakesInitial<Operator> && initial.present) {
#pragma unroll
      for (int line = 0; line < Lines::count; ++line) {
        if (!lines.inside[line]) continue;
        state[line] = opening_state(
            op, initial,
            tile.line_offset(tiling, role::initial, lines.column[line], lines.row[line]));
        before[line] = op.finish(state[line]);
      }
    }
    const auto write = [&](int line, Output value) {
      if (lines.inside[line]) *reinterpret_cast<Output*>(output[line]) = value;
      output[line] += results.stride;
    };
#pragma unroll 1
    for (int steps = tile.extent[dim::step]; steps > 0; --steps) {
      lines.step([&](int line, const Step<Operator>& step) {
        state[line] = step.extend(op, state[line]);
        const Output after = op.finish(state[line]);
        const Output earlier = before[line];
        write(line, TakesExclusive<Operator> && tiling.exclusive ? Output(earlier) : Output(after));
        before[line] = after;
      });
    }
    if (TakesExclusive<Operator> && tiling.include_total) {
#pragma unroll
      for (int line = 0; line < Lines::count; ++line) write(line, before[line]);
    }
  });
}

template <class Operator, class Lines>
__global__ void __launch_bounds__(tile_threads, tile_blocks)
    scan_tiles(const __grid_constant__ Tiling tiling, const Scratch scratch, const Operator op) {
  Inputs<Operator> inputs;
  const Tile tile(tiling, claim_tile(tiling, scratch));
  inputs.start_loads(tiling, tile);
  Carry<Operator>::prefetch_slots(tiling, scratch, tile);
  const Lines lines(tiling, scratch, tile);
  const Results<typename Operator::Output> results(tiling, tile, inputs.origin[role::input]);
  inputs.await_loads();

  if (!Lines::segmented && sizeof(typename Operator::State) <= 8 && tiling.short_lines) {
    scan_short_lines(tiling, op, tile, inputs, results);
  } else {
#pragma unroll 1
    for (std::uint32_t item = threadIdx.x; item < Run::count(tiling, tile); item += tile_threads) {
      const Run run(tiling, tile, item);
      RunScanner<Operator, Lines> scanner(tiling, op, tile, lines, inputs, run);
      const auto prefix = scanner.prefix(scratch);
      if (run.inside)
        scanner.scan(prefix, results.at(run.column, run.first, run.row), results.stride);
    }
  }
  results.flush();
}

}  // namespace upsweep::gpu
