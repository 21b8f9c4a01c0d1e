#include "support/checked.hpp"

#include <sstream>

#include "support/options.hpp"

namespace upsweep::test {
namespace {

constexpr int most_failures = 4;

void describe_offsets(std::ostream& text, const std::optional<Array>& offsets) {
  if (!offsets) return;
  text << "\n  offsets: " << *offsets << ":";
  const Numbers values = offsets->values();
  for (std::size_t i = 0; i < values.size() && i < 24; ++i) {
    text << ' ' << static_cast<std::int64_t>(values[i]);
  }
}

std::string describe(const Scan& options) {
  std::ostringstream text;
  text << " along axis " << options.axis << (options.exclusive ? ", exclusive" : "")
       << (options.reverse ? ", reverse" : "")
       << (options.include_initial ? ", include_initial" : "");
  if (options.initial) text << "\n  initial: " << *options.initial;
  describe_offsets(text, options.offsets);
  return text.str();
}

std::string describe(const Reduction& options) {
  std::ostringstream text;
  text << " over " << (options.axes ? to_string(*options.axes) : "all axes")
       << (options.keepdims ? ", keepdims" : "");
  describe_offsets(text, options.offsets);
  return text.str();
}

/// The array as it is now, whatever the call writes to `out`.
Array preserve(const Array& array, const Array& out) {
  return array.buffer == out.buffer ? array.snapshot() : array;
}

Scan preserve(Scan options, const Array& out) {
  if (options.initial) options.initial = preserve(*options.initial, out);
  if (options.offsets) options.offsets = preserve(*options.offsets, out);
  return options;
}

/// The dtype option, which only a narrowing call needs.
std::optional<DType> narrowing(std::initializer_list<Array> inputs, const Array& out) {
  for (const Array& input : inputs) {
    if (!input.by_value && !holds(out.dtype, input.dtype)) return out.dtype;
  }
  return std::nullopt;
}

}  // namespace

void Checked::check(const std::string& description, const std::vector<Array>& inputs,
                    const Array& out, const Call& call,
                    const std::function<testing::AssertionResult()>& verify) {
  const auto* test = testing::UnitTest::GetInstance()->current_test_info();
  if (test->result()->total_part_count() >= most_failures) return;
  testing::AssertionResult result = testing::AssertionSuccess();
  try {
    result = run(inputs, out, call);
  } catch (const std::exception& error) {
    result = testing::AssertionFailure() << "threw " << error.what();
  }
  if (result && verifies) result = verify();
  if (result) return;
  std::ostringstream text;
  for (const Array& input : inputs) text << "\n  input: " << input;
  ADD_FAILURE() << description << text.str() << "\n  out: " << out << '\n' << result.message();
}

Array Checked::cumsum(const Array& x, const Array& out, const Scan& options) {
  const auto call = [&](const Place& place) {
    upsweep::cumsum(place, x.view(), out.view(),
                    translate<CumsumOptions>(options, narrowing({x}, out)));
  };
  check("cumsum" + describe(options), with_options({x}, options), out, call,
        [&, x = preserve(x, out), options = preserve(options, out)] {
          return oracle::cumsum(x, out, options);
        });
  return out;
}

Array Checked::sum(const Array& x, const Array& out, const Reduction& options) {
  const auto call = [&](const Place& place) {
    upsweep::sum(place, x.view(), out.view(), translate(options, narrowing({x}, out)));
  };
  check("sum" + describe(options), with_options({x}, {.offsets = options.offsets}), out, call,
        [&, x = preserve(x, out)] { return oracle::sum(x, out, options); });
  return out;
}

Array Checked::add(const Array& a, const Array& b, const Array& out) {
  const auto call = [&](const Place& place) {
    upsweep::add(place, a.input(), b.input(), out.view(), {.dtype = narrowing({a, b}, out)});
  };
  check("add", {a, b}, out, call,
        [&, a = preserve(a, out), b = preserve(b, out)] { return oracle::add(a, b, out); });
  return out;
}

Array Checked::linear_scan(const Array& a, const Array& b, const Array& out, const Scan& options) {
  const auto call = [&](const Place& place) {
    upsweep::linear_scan(place, a.input(), b.view(), out.view(),
                         translate<LinearScanOptions>(options, narrowing({a, b}, out)));
  };
  check("linear_scan" + describe(options), with_options({a, b}, options), out, call,
        [&, a = preserve(a, out), b = preserve(b, out), options = preserve(options, out)] {
          return oracle::linear_scan(a, b, out, options);
        });
  return out;
}

Array Checked::linear_total(const Array& a, const Array& b, const Scan& options) {
  Dims shape = broadcast_shape(a.shape, b.shape);
  shape.take(options.axis);
  shape.push_back(3);
  Array out(DType::float64, shape);
  const auto call = [&](const Place& place) {
    upsweep::linear_total(place, a.input(), b.view(), out.view(),
                          {.axis = options.axis, .reverse = options.reverse});
  };
  check("linear_total" + describe(options), {a, b}, out, call,
        [&] { return oracle::linear_total(a, b, out, options); });
  return out;
}

Array Checked::cumsum(const Array& x, DType dtype, const Scan& options) {
  return cumsum(x, Array(dtype, shape_of_cumsum(x.shape, options)), options);
}

Array Checked::sum(const Array& x, DType dtype, const Reduction& options) {
  return sum(x, Array(dtype, shape_of_sum(x.shape, options)), options);
}

Array Checked::add(const Array& a, const Array& b, DType dtype) {
  return add(a, b, Array(dtype, broadcast_shape(a.shape, b.shape)));
}

Array Checked::linear_scan(const Array& a, const Array& b, DType dtype, const Scan& options) {
  return linear_scan(a, b, Array(dtype, broadcast_shape(a.shape, b.shape)), options);
}

Dims shape_of_cumsum(const Dims& shape, const Scan& options) {
  return cumsum_shape(shape, {.axis = options.axis, .include_initial = options.include_initial});
}

Dims shape_of_sum(const Dims& shape, const Reduction& options) {
  SumOptions translated{.axes = options.axes, .keepdims = options.keepdims};
  if (options.offsets)
    translated.offsets = ConstView(nullptr, DType::int64, options.offsets->shape);
  return sum_shape(shape, translated);
}

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes;
  for (int i = 0; i <= static_cast<int>(DType::complex128); ++i) {
    dtypes.push_back(static_cast<DType>(i));
  }
  return dtypes;
}

}  // namespace upsweep::test
