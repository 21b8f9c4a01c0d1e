// The operators, written once for both back ends.
//
// An operator has an Input and an Output element type, and a State that sums up a stretch of a
// line. `append` extends a state by one step, and `combine` joins two neighbouring stretches,
// earlier one first: it is associative, but need not be commutative.
#pragma once

#include "upsweep/detail/numbers.hpp"

namespace upsweep::detail {

/// What sums of T are accumulated in.
template <class T>
using Accumulator = std::conditional_t<is_real<T>, double, std::uint64_t>;

template <class In, class Out = Accumulator<In>>
struct Plus {
  using Input = In;
  using Output = Out;
  // The low bits of a wrapping sum do not depend on the high ones.
  using State =
      std::conditional_t<!is_real<Out> && sizeof(Out) <= 4, std::uint32_t, Accumulator<Out>>;
  /// What an `initial` is read as.
  using Value = Accumulator<Out>;
  static constexpr int inputs = 1;

  /// For floats this is -0, the one value that changes nothing it is added to.
  UPSWEEP_INLINE static State identity() { return static_cast<State>(-0.0); }
  UPSWEEP_INLINE static State start(Value initial) { return static_cast<State>(initial); }
  UPSWEEP_INLINE static State append(State sum, In x) { return sum + convert<State>(x); }
  UPSWEEP_INLINE static State combine(State earlier, State later) { return earlier + later; }
  UPSWEEP_INLINE static Out finish(State sum) { return convert<Out>(sum); }
};

/// The map from h to h * mantissa * 2^exponent + offset. The separate exponent keeps a long product
/// from overflowing or vanishing, so that it meets a zero or an infinite h as the plain loop would.
struct Affine {
  double mantissa;
  double exponent;
  double offset;

  /// Multiplies the product by `factor`.
  UPSWEEP_INLINE void scale(double factor) {
    const double product = mantissa * factor;
    const auto binade = static_cast<std::uint32_t>(bit_cast<std::uint64_t>(product) >> 52) & 0x7ffU;
    if (binade - 64 < 2048 - 128 || mantissa == 0 || factor == 0) {
      mantissa = product;
    } else {
      int own = 0;
      int other = 0;
      mantissa = frexp(mantissa, &own) * frexp(factor, &other);
      exponent += own + other;
    }
  }

  [[nodiscard]] UPSWEEP_INLINE double apply(double h) const {
    if (exponent == 0) return mantissa * h + offset;
    // A product that has vanished past all recall is the usual case, and needs no arithmetic.
    if (exponent < -4000 && fabs(mantissa * h) < 0x1p1000) return mantissa * h * 0 + offset;
    Affine term = *this;
    term.scale(h);
    const double limit = 4096;  // Anything larger overflows or vanishes just the same.
    return ldexp(term.mantissa, static_cast<int>(fmax(-limit, fmin(limit, term.exponent)))) +
           offset;
  }
};

/// h = a * h + b. A state that began at `start` has h in its offset.
template <class In, class Out = double>
struct Recurrence {
  using Input = In;
  using Second = double;
  using Output = Out;
  using State = Affine;
  using Value = double;
  static constexpr int inputs = 2;

  UPSWEEP_INLINE static State identity() { return {1, 0, -0.0}; }
  UPSWEEP_INLINE static State start(double initial) { return {1, 0, initial}; }

  /// Extends a state that began at `start`.
  UPSWEEP_INLINE static State append(State state, In b, double a) {
    state.scale(a);
    state.offset = a * state.offset + convert<double>(b);
    return state;
  }

  /// The state of a stretch's first step. Appending to the identity would multiply `a` by a zero
  /// that is not the line's, and turn an infinite `a` into NaN.
  UPSWEEP_INLINE static State lift(In b, double a) { return {a, 0, convert<double>(b)}; }

  UPSWEEP_INLINE static State combine(State earlier, const State& later) {
    earlier.offset = later.apply(earlier.offset);
    earlier.scale(later.mantissa);
    earlier.exponent += later.exponent;
    return earlier;
  }

  UPSWEEP_INLINE static Out finish(const State& state) { return convert<Out>(state.offset); }
};

/// What elements of T are added in. float has over twice the digits of the 16-bit floats, so
/// rounding its sum again gives their IEEE sum.
template <class T>
using Addend = std::conditional_t<is_half<T>, float, T>;

/// The sum of two elements. Integers, which must be unsigned here, wrap; bools are or-ed.
template <class T>
UPSWEEP_INLINE T add_elements(Addend<T> a, Addend<T> b) {
  if constexpr (std::is_same_v<T, Bool>) {
    return convert<Bool>(a.byte | b.byte);
  } else {
    return convert<T>(a + b);
  }
}

}  // namespace upsweep::detail
