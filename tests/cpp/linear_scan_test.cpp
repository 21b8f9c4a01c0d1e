// linear_scan and linear_total.
#include <cmath>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using LinearScan = Checked;
UPSWEEP_INSTANTIATE(LinearScan);

/// Shapes to scan along axis 0, each of which takes several tiles.
const Dims long_shapes[] = {{70001, 1}, {20001, 3}, {5001, 40}};

/// An array whose value depends only on the step along axis 0.
Array by_step(const Dims& shape, const std::function<Number(std::int64_t)>& value) {
  return Array(float64, shape).fill([&](std::int64_t i) { return value(i / shape[1]); });
}

TEST_P(LinearScan, ShapesAndDTypes) {
  const Dims shapes[] = {{1, 1, 1},   {1, 33, 1},   {1, 40001, 1}, {19, 4097, 1},
                         {700, 7, 1}, {1, 9001, 3}, {2, 700, 37},  {1, 3, 3001}};
  for (const DType dtype : real_floats) {
    for (const Dims& shape : shapes) {
      const Array a = random.gates(dtype, shape, 1);
      const Array b = random.values(dtype, shape);
      linear_scan(a, b, dtype, {.axis = 1});
      linear_scan(a, b, dtype == float32 ? float64 : float32,
                  {.axis = 1, .reverse = true, .initial = random.values(float64, {shape[0], 1})});
      linear_total(a, b, {.axis = 1, .reverse = random.one_in(2)});
    }
  }
}

TEST_P(LinearScan, LongVector) {
  const Array a = random.gates(float32, {4500001});
  const Array b = random.values(float32, {4500001});
  linear_scan(a, b, float32, {.reverse = true});
  linear_total(a, b);
}

TEST_P(LinearScan, TallMatrices) {
  for (const Dims& shape : {Dims{400001, 3}, Dims{20001, 64}}) {
    const Array a = random.gates(float32, shape);
    const Array b = random.values(float32, shape);
    linear_scan(a, b, float32);
    linear_total(a, b, {.reverse = true});
  }
}

TEST_P(LinearScan, CoefficientsBroadcast) {
  const Dims shape{3, 1500, 20};
  for (const int axis : {0, 1, 2}) {
    const Array b = random.values(float32, shape);
    linear_scan(Array::scalar(-0.999), b, float32, {.axis = axis});
    linear_total(Array::scalar(0.999), b, {.axis = axis});
    for (const Dims& part : {Dims{}, Dims{20}, Dims{1500, 1}, Dims{3, 1, 20}}) {
      linear_scan(random.fill_gates(Array(float32, part), 5000), b, float32, {.axis = axis});
    }
    linear_scan(random.gates(float32, shape, axis), random.values(float32, {1500, 1}), float32,
                {.axis = axis});
  }
}

TEST_P(LinearScan, MixedDTypes) {
  for (const DType a : real_floats) {
    for (const DType b : real_floats) {
      for (const DType out : real_floats) {
        linear_scan(random.gates(a, {300}), random.values(b, {300}), out);
      }
      linear_total(random.gates(a, {300}), random.values(b, {300}));
    }
  }
}

TEST_P(LinearScan, EmptyAndDimensionlessArrays) {
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{0, 3}, Dims{3, 0}}) {
    linear_scan(Array::scalar(2), random.values(float32, shape), float32,
                {.initial = Array::scalar(3)});
  }
  EXPECT_EQ(linear_total(Array::scalar(2), Array(float32, {0})).values(), (Numbers{1, 0, 0}));
}

TEST_P(LinearScan, ProductsThatVanish) {
  for (const Dims& shape : long_shapes) {
    const Array a = Array(float64, shape).fill([&](std::int64_t) { return random.unit() - 0.5; });
    const Array b = random.values(float64, shape);
    linear_scan(a, b, float64, {.initial = Array::scalar(1e300)});
    linear_total(a, b);
  }
}

TEST_P(LinearScan, ZeroStateCancelsAProductThatOverflows) {
  for (const Dims& shape : long_shapes) {
    const Array b = by_step(shape, [&](std::int64_t step) { return step >= shape[0] - 1 ? 1 : 0; });
    for (const double factor : {2.0, -1e300}) {
      linear_scan(Array::scalar(factor), b, float64);
      linear_scan(by_step(shape, [&](std::int64_t) { return factor; }), b, float64);
      linear_total(Array::scalar(factor), b);
    }
  }
}

TEST_P(LinearScan, ZeroFactorCancelsAProductThatOverflows) {
  for (const Dims& shape : long_shapes) {
    // The state is zero while the product grows, and is then cut off from it.
    const Array a = by_step(shape, [](std::int64_t step) {
      return step % 1000 == 0 || step % 1000 == 900 ? 0 : step % 1000 < 900 ? 1e200 : 0.5;
    });
    const Array b = by_step(shape, [](std::int64_t step) { return step % 1000 >= 900 ? 1 : 0; });
    linear_scan(a, b, float64, {.initial = Array::scalar(5)});
  }
}

TEST_P(LinearScan, ProductsLeaveTheRangeOfFloat64AndComeBack) {
  for (const Dims& shape : long_shapes) {
    // The state swings between 2^-900 and 2^900, so stretches have products of 2^1800.
    for (const std::int64_t period : {3, 900}) {
      const Array a = by_step(shape, [&](std::int64_t step) {
        return std::ldexp(1.0, static_cast<int>((step / period % 2 == 0 ? 1800 : -1800) / period));
      });
      linear_scan(a, by_step(shape, [](std::int64_t) { return 0; }), float64,
                  {.initial = Array::scalar(0x1p-900)});
    }
  }
}

TEST_P(LinearScan, InfiniteStateSurvivesAProductThatVanishes) {
  for (const Dims& shape : long_shapes) {
    const Array b = by_step(shape, [](std::int64_t step) { return step == 5 ? INFINITY : 1; });
    linear_scan(Array::scalar(-1e-200), b, float64);
    linear_scan(by_step(shape, [](std::int64_t) { return 0.5; }), b, float64);
    // Until a zero makes it NaN.
    linear_scan(by_step(shape, [](std::int64_t step) { return step == 4000 ? 0 : 0.5; }), b,
                float64);
  }
}

TEST_P(LinearScan, InfiniteFactorsSpreadAsInALoop) {
  for (const Dims& shape : long_shapes) {
    const Array b = by_step(shape, [](std::int64_t) { return 1; });
    // At the first step it meets the starting zero. Later ones may begin a tile or a vector.
    for (const std::int64_t at : {0, 1, 8, 777, 4096}) {
      linear_scan(by_step(shape, [&](std::int64_t step) { return step == at ? INFINITY : 0.5; }), b,
                  float64);
    }
  }
}

}  // namespace
}  // namespace upsweep::test
