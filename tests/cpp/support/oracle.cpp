#include "support/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <utility>

namespace upsweep::test::oracle {
namespace {

/// The contract's bound on the error before rounding, relative to the sum of magnitudes.
constexpr Number bound = 0x1p-40L;

std::uint64_t to_bits(Number value) {
  return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                   : static_cast<std::uint64_t>(value);
}

Number wrap(std::uint64_t bits, DType dtype) {
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  const int unused = 64 - 8 * size_of(dtype);
  if (is_signed(dtype)) return static_cast<std::int64_t>(bits << unused) >> unused;
  return bits << unused >> unused;
}

Number round_to_half(Number value, int digits, int top_exponent) {
  if (!std::isfinite(value) || value == 0) return value;
  const int exponent = std::clamp(std::ilogb(value), 1 - top_exponent, top_exponent + 1);
  const Number last_place = std::ldexp(1.0, exponent - digits);
  const Number rounded = std::rint(value / last_place) * last_place;
  return std::abs(rounded) < std::ldexp(2.0, top_exponent) ? rounded : rounded * INFINITY;
}

/// A sum with no error to speak of, and how far from it a float64 one may be.
struct Total {
  Number value = -0.0L;
  Number magnitude = 0;
  std::uint64_t integer = 0;

  void add(Number term, DType dtype) {
    if (is_float(dtype)) {
      value += term;
      magnitude += std::abs(term);
    } else {
      integer += to_bits(term);
    }
  }
};

constexpr Total positive_zero{.value = 0};

/// Compares elements of an output with what they should be, and keeps the first that are wrong.
class Verdict {
 public:
  explicit Verdict(const Array& out) : out_(out), dtype_(real_type(out.dtype)) {}

  /// `index` and `step` only say where a failure is.
  void expect(const Total& total, Number actual, const Dims& index, std::int64_t step = -1) {
    const Number wanted = is_float(dtype_) ? total.value : wrap(total.integer, dtype_);
    ++count_;
    if (accepts(wanted, total.magnitude * bound, actual) || ++wrong_ > 4) return;
    text_ << "\n  at " << to_string(index);
    if (step >= 0) text_ << " + " << step << " along the axis";
    text_ << ": " << std::setprecision(20) << actual << ", expected " << wanted;
  }

  void expect_at(const Total& total, std::int64_t position, int part, const Dims& index,
                 std::int64_t step = -1) {
    expect(total, out_.load(position, part), index, step);
  }

  [[nodiscard]] testing::AssertionResult result() const {
    if (wrong_ == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << wrong_ << " of " << count_ << " wrong" << text_.str();
  }

 private:
  /// Whether some value within `error` of `wanted` rounds to `actual`.
  [[nodiscard]] bool accepts(Number wanted, Number error, Number actual) const {
    if (!is_float(dtype_) || std::isinf(wanted)) return actual == wanted;
    if (std::isnan(wanted)) return std::isnan(actual);
    if (error == 0 && std::signbit(wanted) != std::signbit(actual)) return false;
    return actual == convert(wanted, dtype_) ||
           (convert(wanted - error, dtype_) <= actual && actual <= convert(wanted + error, dtype_));
  }

  const Array& out_;
  DType dtype_;
  std::int64_t count_ = 0;
  std::int64_t wrong_ = 0;
  std::ostringstream text_;
};

/// One line of an array along an axis.
struct Line {
  const Array& array;
  std::int64_t first;
  std::int64_t stride;

  Line(const Array& array, const Dims& index, int axis)
      : array(array), first(array.position(index)), stride(array.step(axis, index.size())) {}
  [[nodiscard]] std::int64_t position(std::int64_t step) const { return first + step * stride; }
  [[nodiscard]] Number at(std::int64_t step, int part = 0) const {
    return array.load(position(step), part);
  }
};

/// A stretch of a line between two restarts, in the order that a scan visits it.
struct Stretch {
  const Dims& index;
  int part;
  std::int64_t first;
  std::int64_t count;
  std::int64_t direction;
  std::optional<Number> initial;

  [[nodiscard]] std::int64_t step(std::int64_t i) const { return first + i * direction; }
};

std::vector<std::int64_t> boundaries(const std::optional<Array>& offsets, std::int64_t length) {
  if (!offsets) return {0, length};
  const Numbers values = offsets->values();
  return {values.begin(), values.end()};
}

/// Scans treat an array with no dimensions as a vector.
int axis_of(const Scan& options, const Dims& shape) {
  return options.axis < 0 ? options.axis + std::max(shape.size(), 1) : options.axis;
}

void for_each_stretch(Dims shape, int parts, const Scan& options,
                      const std::function<void(const Stretch&)>& visit) {
  const int axis = axis_of(options, shape);
  if (shape.empty()) shape = {1};
  const auto edges = boundaries(options.offsets, std::exchange(shape[axis], 1));
  for_each_index(shape, [&](const Dims& index) {
    Dims start = index;
    if (!options.offsets) start.take(axis);
    for (std::int64_t segment = 0; segment + 1 < std::ssize(edges); ++segment) {
      if (options.offsets) start[axis] = segment;
      for (int part = 0; part < parts; ++part) {
        std::optional<Number> initial;
        if (options.initial)
          initial = options.initial->load(options.initial->position(start), part);
        visit({index, part, options.reverse ? edges[segment + 1] - 1 : edges[segment],
               edges[segment + 1] - edges[segment], options.reverse ? -1 : 1, initial});
      }
    }
  });
}

/// One step of the recurrence, on the values and on their magnitudes.
void advance(Total& h, Number a, Number b) {
  h.value = a * h.value + b;
  // The last term allows for subnormal states, and leaves the sign of a zero free.
  h.magnitude = std::abs(a) * h.magnitude + std::abs(b) + 0x1p-1030L;
}

}  // namespace

Number convert(Number value, DType dtype) {
  switch (dtype) {
    case DType::boolean: return value != 0 ? 1 : 0;
    case DType::float16: return round_to_half(value, 10, 15);
    case DType::bfloat16: return round_to_half(value, 7, 127);
    case DType::float32: return static_cast<float>(value);
    case DType::float64: return static_cast<double>(value);
    default: return wrap(to_bits(value), dtype);
  }
}

testing::AssertionResult cumsum(const Array& x, const Array& out, const Scan& options) {
  Verdict verdict(out);
  const DType dtype = real_type(out.dtype);
  const bool converts = !is_float(x.dtype) || !holds(dtype, x.dtype);
  const int axis = axis_of(options, x.shape);
  const bool exclusive = options.exclusive || options.include_initial;
  const std::int64_t shift = options.include_initial && options.reverse ? 1 : 0;
  for_each_stretch(x.shape, out.parts(), options, [&](const Stretch& stretch) {
    const Line input(x, stretch.index, axis);
    const Line output(out, stretch.index, axis);
    Total total;
    if (stretch.initial) total.add(*stretch.initial, dtype);
    const auto expect = [&](std::int64_t i, const Total& wanted) {
      const std::int64_t step = stretch.step(i) + shift;
      verdict.expect_at(wanted, output.position(step), stretch.part, stretch.index, step);
    };
    const auto before = [&](std::int64_t i) {
      return i == 0 && !stretch.initial ? positive_zero : total;
    };
    for (std::int64_t i = 0; i < stretch.count; ++i) {
      if (exclusive) expect(i, before(i));
      const Number term = input.at(stretch.step(i), stretch.part);
      total.add(converts ? convert(term, dtype) : term, dtype);
      if (!exclusive) expect(i, total);
    }
    if (options.include_initial) expect(stretch.count, before(stretch.count));
  });
  return verdict.result();
}

testing::AssertionResult sum(const Array& x, const Array& out, const Reduction& options) {
  Verdict verdict(out);
  const DType dtype = real_type(out.dtype);
  const bool converts = !is_float(x.dtype) || !holds(dtype, x.dtype);
  Dims summed;
  for (int d = 0; d < x.rank(); ++d) {
    const auto names = [&](std::int64_t axis) { return axis == d || axis == d - x.rank(); };
    if (!options.axes || std::any_of(options.axes->begin(), options.axes->end(), names)) {
      summed.push_back(d);
    }
  }
  const auto edges = boundaries(options.offsets, 0);
  for_each_index(out.shape, [&](const Dims& index) {
    // The terms of this total, as a view of x.
    Array terms = x;
    for (int d = 0, own = 0; d < x.rank(); ++d) {
      if (std::count(summed.begin(), summed.end(), d) == 0) {
        terms = terms.slice(d, index[own++], 1);
      } else if (options.offsets) {
        const std::int64_t segment = index[own++];
        terms = terms.slice(d, edges[segment], edges[segment + 1] - edges[segment]);
      } else if (options.keepdims) {
        ++own;
      }
    }
    for (int part = 0; part < out.parts(); ++part) {
      Total total;
      bool empty = true;
      terms.for_each_position([&](std::int64_t position) {
        const Number term = x.load(position, part);
        total.add(converts ? convert(term, dtype) : term, dtype);
        empty = false;
      });
      verdict.expect_at(empty ? positive_zero : total, out.position(index), part, index);
    }
  });
  return verdict.result();
}

testing::AssertionResult add(const Array& a, const Array& b, const Array& out) {
  Verdict verdict(out);
  const DType dtype = real_type(out.dtype);
  // Scalars join 16-bit floats as float32, as they do in torch.
  const DType scalar_dtype = is_float(dtype) && size_of(dtype) == 2 ? DType::float32 : dtype;
  for_each_index(out.shape, [&](const Dims& index) {
    for (int part = 0; part < out.parts(); ++part) {
      const auto term = [&](const Array& array) {
        return convert(array.load(array.position(index), part),
                       array.by_value ? scalar_dtype : dtype);
      };
      Total total;
      if (is_float(dtype)) {
        total.value =
            convert(static_cast<double>(term(a)) + static_cast<double>(term(b)), scalar_dtype);
      } else {
        total.integer = to_bits(term(a)) + to_bits(term(b));
      }
      verdict.expect_at(total, out.position(index), part, index);
    }
  });
  return verdict.result();
}

testing::AssertionResult linear_scan(const Array& a, const Array& b, const Array& out,
                                     const Scan& options) {
  Verdict verdict(out);
  const int axis = axis_of(options, out.shape);
  const auto read = [&](const Line& line, std::int64_t step) {
    const bool exact = line.array.by_value || line.array.dtype == out.dtype;
    return exact ? line.at(step) : convert(line.at(step), out.dtype);
  };
  for_each_stretch(out.shape, 1, options, [&](const Stretch& stretch) {
    const Line factors(a, stretch.index, axis);
    const Line terms(b, stretch.index, axis);
    const Line output(out, stretch.index, axis);
    Total h;
    h.add(stretch.initial.value_or(0), out.dtype);
    for (std::int64_t i = 0; i < stretch.count; ++i) {
      const std::int64_t step = stretch.step(i);
      advance(h, read(factors, step), read(terms, step));
      verdict.expect_at(h, output.position(step), 0, stretch.index, step);
    }
  });
  return verdict.result();
}

testing::AssertionResult linear_total(const Array& a, const Array& b, const Array& out,
                                      const Scan& options) {
  Verdict verdict(out);
  const Dims shape = broadcast_shape(a.shape, b.shape);
  const int axis = axis_of(options, shape);
  for_each_stretch(shape, 1, options, [&](const Stretch& stretch) {
    const Line factors(a, stretch.index, axis);
    const Line terms(b, stretch.index, axis);
    Total h = positive_zero;
    Number mantissa = 1;
    std::int64_t exponent = 0;
    for (std::int64_t i = 0; i < stretch.count; ++i) {
      const Number factor = factors.at(stretch.step(i));
      advance(h, i == 0 ? 0 : factor, terms.at(stretch.step(i)));
      int shift = 0;
      mantissa = std::frexp(mantissa * factor, &shift);
      exponent += shift;
    }
    Dims index = stretch.index;
    index.take(axis);
    index.push_back(0);
    const Line map(out, index, index.size() - 1);
    // Each factor may cost the product a rounding.
    const Number slack = std::max(1.0L, static_cast<Number>(stretch.count) * 0x1p-13L);
    const auto shift = static_cast<int>(std::clamp(map.at(1) - exponent, -4096.0L, 4096.0L));
    verdict.expect({mantissa, std::abs(mantissa) * slack + 0x1p-1030L},
                   std::ldexp(map.at(0), shift), index, 0);
    verdict.expect(h, map.at(2), index, 2);
  });
  return verdict.result();
}

}  // namespace upsweep::test::oracle
