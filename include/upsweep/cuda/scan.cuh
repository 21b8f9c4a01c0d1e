// The scan kernel: load a tile, total each run, pass the totals on, scan each run, store the tile.
#pragma once

#include "upsweep/cuda/segments.cuh"

namespace upsweep::gpu {

/// One thread's work on one run. `Lines` is Unsegmented or Segmented.
template <class Operator, class Lines>
class RunScanner {
 public:
  using State = typename Operator::State;
  using Output = typename Operator::Output;
  using Cursor = typename Lines::Cursor;

  UPSWEEP_DEVICE RunScanner(const Tiling& tiling, const Operator& op, const Tile& tile,
                            const Lines& lines, const Inputs<Operator>& inputs, const Run& run)
      : tiling_(tiling),
        op_(op),
        tile_(tile),
        lines_(lines),
        run_(run),
        reader_(tiling, inputs, run),
        cursor_(lines.cursor(run)) {}

  /// The state before the run's first step. If runs cooperate, every thread calls this.
  [[nodiscard]] UPSWEEP_DEVICE State prefix(const Scratch& scratch) const {
    State prefix = opens() && run_.inside ? opening(cursor_) : op_.identity();
    if (elementwise || !tiling_.cooperative) return prefix;

    int floor = tiling_.run_steps.divide(max(cursor_.opened, 0));
    const State total = run_total(prefix, floor);
    const RunStates<Operator> states(tiling_, op_, run_);
    const int runs = tiling_.runs.value;
    states.scan(total, floor, runs);
    if (!opens() && run_.index > 0) prefix = states[run_.index - 1];
    if (tiling_.tree.levels == 0) return prefix;

    const State carry = Carry(tiling_, scratch, op_, tile_, run_, lines_.history())
                            .exchange(run_.inside ? states[runs - 1] : total, true);
    if (cursor_.opened >= 0) return prefix;
    return run_.index == 0 ? carry : op_.combine(carry, prefix);
  }

  /// Writes the run's results from `output` on, in either memory, `stride` bytes apart.
  UPSWEEP_DEVICE void scan(State state, char* output, std::int64_t stride) {
    Output before = exclusive_value(state, opens());
    reader_.template for_each<ahead>([&](const Step<Operator>& step, int position) {
      state = step.extend(op_, state);
      const Output after = op_.finish(state);
      *reinterpret_cast<Output*>(output) = has_exclusive && tiling_.exclusive ? before : after;
      output += stride;
      before = after;
      if constexpr (Lines::segmented) {
        if (lines_.ends_segment(position)) {
          state = reopen(cursor_, position);
          before = exclusive_value(state, true);
        }
      }
    });
    if (has_exclusive && tiling_.include_total && tile_.is_last(tiling_) &&
        static_cast<std::uint32_t>(tile_.extent[dim::step] - run_.first) <
            tiling_.run_steps.value) {
      *reinterpret_cast<Output*>(output) = before;
    }
  }

 private:
  static constexpr int ahead = read_ahead<Operator, Lines::segmented>;
  static constexpr bool elementwise = requires { Operator::elementwise; };
  static constexpr bool has_initial = requires { typename Operator::Value; };
  static constexpr bool has_exclusive = has_initial && Operator::inputs == 1;

  /// Whether the run's first step is the first of its line or segment.
  [[nodiscard]] UPSWEEP_DEVICE bool opens() const { return cursor_.opened == run_.first; }

  [[nodiscard]] UPSWEEP_DEVICE bool given_initial() const {
    return tiling_.operands[role::initial].present;
  }

  /// The state that a line or segment starts from.
  [[nodiscard]] UPSWEEP_DEVICE State opening(const Cursor& cursor) const {
    if constexpr (has_initial) {
      if (given_initial()) {
        return op_.start(load_initial<typename Operator::Value>(
            tiling_.operands[role::initial],
            run_.line_offset(tiling_, tile_, role::initial) +
                cursor.segment * tiling_.dims[dim::step].stride[role::initial]));
      }
      if constexpr (Operator::inputs == 2) return op_.start(0);
    }
    return op_.identity();
  }

  /// Out of line, since it can read any dtype and is seldom called.
  template <class Value>
  static __device__ __noinline__ Value load_initial(const detail::Operand& initial,
                                                    std::int64_t offset) {
    return initial.load<Value>(offset);
  }

  UPSWEEP_DEVICE State reopen(Cursor& cursor, int position) const {
    if (given_initial()) lines_.advance(cursor, position);
    return opening(cursor);
  }

  /// An empty sum is +0, although sums start from -0.
  [[nodiscard]] UPSWEEP_DEVICE Output exclusive_value(const State& state, bool empty) const {
    if constexpr (has_exclusive) {
      if (empty && !given_initial()) return Output{};
    }
    return op_.finish(state);
  }

  /// The state after the run's last step, counting from the last restart in it or else from its
  /// own start. A restart raises `floor`, the first run that the state may be joined with.
  UPSWEEP_DEVICE State run_total(State state, int& floor) const {
    Reader<Operator> reader = reader_;
    Cursor cursor = cursor_;
    const auto restart_after = [&](int position) {
      if constexpr (Lines::segmented) {
        if (lines_.ends_segment(position)) {
          state = reopen(cursor, position);
          floor = run_.index;
        }
      }
    };
    if (Operator::inputs == 2 && !opens() && run_.steps > 0) {
      state = lift(op_, reader.next());
      restart_after(reader.position());
    }
    reader.template for_each<ahead>([&](const Step<Operator>& step, int position) {
      state = step.extend(op_, state);
      restart_after(position);
    });
    return state;
  }

  const Tiling& tiling_;
  const Operator& op_;
  const Tile& tile_;
  const Lines& lines_;
  const Run& run_;
  Reader<Operator> reader_;
  Cursor cursor_;
};

template <class Operator, class Lines>
__global__ void __launch_bounds__(max_threads, min_blocks)
    scan_tiles(const __grid_constant__ Tiling tiling, const Scratch scratch, const Operator op) {
  Inputs<Operator> inputs;
  const Tile tile(tiling, claim_tile(tiling, scratch));
  inputs.start_loads(tiling, tile);
  const Lines lines(tiling, scratch, tile);
  const Window<typename Operator::Output> output(tiling, tile, role::output, inputs.origin[0]);
  const Staging& staging = tiling.staging[role::output];
  inputs.await_loads();

#pragma unroll 1
  for (std::uint32_t item = threadIdx.x; item < Run::count(tiling, tile); item += blockDim.x) {
    const Run run(tiling, tile, item);
    RunScanner<Operator, Lines> scanner(tiling, op, tile, lines, inputs, run);
    const auto prefix = scanner.prefix(scratch);
    if (!run.inside) continue;
    char* first = shared_at(run.shared_offset(staging, output.origin));
    std::int64_t stride = staging.pitch[dim::step];
    if (staging.transfer == Transfer::none) {
      stride = tiling.dims[dim::step].stride[role::output];
      first = tiling.operands[role::output].data + run.line_offset(tiling, tile, role::output) +
              (tile.first_step + run.first) * stride;
    }
    scanner.scan(prefix, first, stride);
  }

  if (staging.transfer != Transfer::none) output.store();
}

}  // namespace upsweep::gpu
