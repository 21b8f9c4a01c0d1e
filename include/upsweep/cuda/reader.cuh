// Reads a run, which is a thread's consecutive steps of one line, from shared memory.
#pragma once

#include "upsweep/cuda/primitives.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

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

/// Lines in which no step ends a segment.
struct NoTails {
  static constexpr bool segmented = false;
  static UPSWEEP_DEVICE std::uint32_t tails_from(int /*position*/) { return 0; }
};

template <class Operator>
struct Reader {
  using Input = typename Operator::Input;
  using State = typename Operator::State;

  /// The next step and the end of the run, counted from the tile's first step.
  int position;
  int end;
  /// For each input, the next element's offset in shared memory and the bytes between steps.
  int at[Operator::inputs];
  int pitch[Operator::inputs];
  /// The second input, if that is a scalar.
  bool has_scalar = false;
  double scalar = 0;

  UPSWEEP_DEVICE Step<Operator> next() {
    if constexpr (takes_scalar) {
      if (has_scalar) return next<true>();
    }
    return next<false>();
  }

  UPSWEEP_DEVICE void skip_to(int later) {
#pragma unroll
    for (int operand = 0; operand < Operator::inputs; ++operand)
      at[operand] += (later - position) * pitch[operand];
    position = later;
  }

  /// Calls `visit(step, whether it ends a segment)` for each remaining step.
  template <class Lines, class Visit>
  UPSWEEP_DEVICE void for_each(const Lines& lines, Visit visit) {
    if constexpr (takes_scalar) {
      if (has_scalar) return visit_rest<true>(lines, visit);
    }
    visit_rest<false>(lines, visit);
  }

  /// Extends `state` by the remaining steps.
  UPSWEEP_DEVICE State fold(const Operator& op, State state) {
    if constexpr (std::is_same_v<State, detail::Affine>) {
      if (fold_unscaled(state)) return state;
#pragma unroll 1
      while (position < end) state = next().extend(op, state);
    } else {
      for_each(NoTails{},
               [&](const Step<Operator>& step, bool) { state = step.extend(op, state); });
    }
    return state;
  }

  /// The fold of the remaining steps alone.
  UPSWEEP_DEVICE State total(const Operator& op) { return fold(op, begin_total(op)); }

  /// The state from which `fold` gives that. It may have taken a step.
  UPSWEEP_DEVICE State begin_total(const Operator& op) {
    if constexpr (std::is_same_v<State, detail::Affine>) {
      if (position < end) {
        const Step<Operator> step = next();
        return op.lift(step.x, step.second);
      }
    }
    return op.identity();
  }

 private:
  static constexpr bool takes_scalar = std::is_same_v<State, detail::Affine>;

  UPSWEEP_DEVICE Input take(int operand) {
    const Input value = *shared_at<Input>(at[operand]);
    at[operand] += pitch[operand];
    return value;
  }

  template <bool Scalar>
  UPSWEEP_DEVICE Step<Operator> next() {
    ++position;
    if constexpr (Operator::inputs == 1) {
      return {take(role::input)};
    } else if constexpr (Scalar) {
      return {take(role::input), scalar};
    } else {
      return {take(role::input), detail::convert<typename Operator::Second>(take(role::second))};
    }
  }

  /// Steps are read several at a time, since the compiler cannot move a read above a visitor's
  /// store to shared memory; fewer where each step brings much code.
  template <bool Scalar, class Lines, class Visit>
  UPSWEEP_DEVICE void visit_rest(const Lines& lines, Visit& visit) {
    if constexpr (sizeof(Input) <= 8) {
#pragma unroll 1
      while (position + 8 <= end) visit_next<8, Scalar>(lines, visit);
      if constexpr (Operator::inputs == 1) {
        if (position + 4 <= end) visit_next<4, Scalar>(lines, visit);
        if (position + 2 <= end) visit_next<2, Scalar>(lines, visit);
        if (position < end) visit_next<1, Scalar>(lines, visit);
      }
    }
    if constexpr (sizeof(Input) > 8 || Operator::inputs == 2) {
#pragma unroll 1
      while (position < end) visit_next<1, Scalar>(lines, visit);
    }
  }

  template <int Count, bool Scalar, class Lines, class Visit>
  UPSWEEP_DEVICE void visit_next(const Lines& lines, Visit& visit) {
    const std::uint32_t tails = lines.tails_from(position);
    Step<Operator> steps[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) steps[i] = next<Scalar>();
#pragma unroll
    for (int i = 0; i < Count; ++i) visit(steps[i], (tails & 1U << i) != 0);
  }

  /// Tries the recurrence with a plain product, which spares a test and a branch at every step.
  /// Fails, and changes nothing, if the product ever came near to overflowing, or to vanishing with
  /// no zero to explain it.
  UPSWEEP_DEVICE bool fold_unscaled(detail::Affine& state) const {
    detail::Affine plain = state;
    // The high word of a double, read as a float, orders magnitudes at one instruction a step.
    const auto magnitude = [](double x) { return fabsf(__int_as_float(__double2hiint(x))); };
    float least = magnitude(1);
    bool met_zero = plain.mantissa == 0;
    Reader(*this).for_each(NoTails{}, [&](const Step<Operator>& step, bool) {
      plain.mantissa *= step.second;
      plain.offset = step.second * plain.offset + detail::convert<double>(step.x);
      least = fminf(least, magnitude(plain.mantissa));
      met_zero |= step.second == 0;
    });
    if ((least < magnitude(0x1p-950) && !met_zero) || !(fabs(plain.mantissa) < 0x1p950))
      return false;
    state = plain;
    return true;
  }
};

/// Whether an operator takes `initial`, and whether it takes `exclusive` too.
template <class Operator>
concept TakesInitial = requires {
  typename Operator::Value;
};
template <class Operator>
concept TakesExclusive = TakesInitial<Operator> && Operator::inputs == 1;

/// Out of line, since it can read any dtype and is seldom called.
template <class Value>
__device__ __noinline__ Value load_initial(const detail::Operand& initial, std::int64_t offset) {
  return initial.load<Value>(offset);
}

/// The state that a line or segment starts from if no `initial` is given.
template <class Operator>
UPSWEEP_DEVICE typename Operator::State blank_state(const Operator& op) {
  if constexpr (TakesInitial<Operator> && Operator::inputs == 2) return op.start(0);
  return op.identity();
}

/// The state that a line or segment starts from, whose `initial` would be at a byte offset.
template <class Operator>
UPSWEEP_DEVICE typename Operator::State opening_state(const Operator& op,
                                                      const detail::Operand& initial,
                                                      std::int64_t offset) {
  if constexpr (TakesInitial<Operator>) {
    if (initial.present) return op.start(load_initial<typename Operator::Value>(initial, offset));
  }
  return blank_state(op);
}

/// What an exclusive scan gives at a step. An empty sum is +0, although sums start from -0.
template <class Operator>
UPSWEEP_DEVICE typename Operator::Output exclusive_value(const Operator& op,
                                                         const typename Operator::State& state,
                                                         bool empty) {
  return TakesExclusive<Operator> && empty ? typename Operator::Output{} : op.finish(state);
}

}  // namespace upsweep::gpu
