// cumsum and sum: sizes, dtypes, options and special values.
#include <cmath>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Sums = Checked;
UPSWEEP_INSTANTIATE(Sums);

/// Tiles, vectors and warps all hold a power of two, or a small odd multiple of one.
std::vector<std::int64_t> boundary_lengths(std::int64_t most) {
  std::vector<std::int64_t> lengths;
  for (std::int64_t power = 1; power <= most; power *= 2) {
    for (const std::int64_t edge : {power, 3 * power, 7 * power}) {
      if (edge <= most) lengths.insert(lengths.end(), {edge - 1, edge, edge + 1});
    }
  }
  return lengths;
}

/// Shapes to scan along axis 1, one for each way that work can be cut up.
const Dims typical_shapes[] = {{1, 5, 1},    {1, 40001, 1}, {3, 9001, 1}, {700, 7, 1},
                               {1, 9001, 3}, {2, 700, 37},  {1, 3, 3001}};

TEST_P(Sums, VectorsOfBoundaryLengths) {
  for (const DType dtype : each_size) {
    for (const std::int64_t length : boundary_lengths(1 << 16)) {
      const Array x = random.values(dtype, {length});
      cumsum(x, dtype, {.reverse = length % 3 == 0});
      sum(x, dtype);
    }
  }
}

TEST_P(Sums, RowsOfBoundaryLengths) {
  for (const std::int64_t length : boundary_lengths(1 << 14)) {
    const Array x = random.values(float32, {2 + 20000 / (length + 1), length});
    cumsum(x, float32, {.axis = 1});
    sum(x, float32, {.axes = Dims{1}});
  }
}

TEST_P(Sums, ColumnsOfBoundaryLengthsAndWidths) {
  for (const std::int64_t extent : boundary_lengths(1 << 11)) {
    for (const Dims& shape : {Dims{extent, 33}, Dims{3 + 30000 / (extent + 1), extent}}) {
      const Array x = random.values(float32, shape);
      cumsum(x, float32);
      sum(x, float32, {.axes = Dims{0}});
    }
  }
}

TEST_P(Sums, LongFloatVector) {
  const Array x = random.values(float64, {4500001});
  cumsum(x, float64);
  sum(x, float64);
}

TEST_P(Sums, LongIntegerVector) {
  const Array x = random.values(int32, {9000001});
  cumsum(x, int32, {.exclusive = true, .reverse = true});
  sum(x, int64);
}

TEST_P(Sums, FewLongRows) {
  const Array x = random.values(float32, {5, 600011});
  cumsum(x, float32, {.axis = 1, .initial = random.values(float64, {5})});
  sum(x, float32, {.axes = Dims{1}});
}

TEST_P(Sums, TallNarrowMatrices) {
  for (const Dims& shape : {Dims{700001, 2}, Dims{500003, 3}, Dims{140001, 9}}) {
    const Array x = random.values(float32, shape);
    cumsum(x, float32, {.reverse = shape[1] == 3});
    sum(x, float32, {.axes = Dims{0}});
  }
}

TEST_P(Sums, TallAndWideMatrices) {
  for (const Dims& shape : {Dims{1, 40001, 64}, Dims{3, 1100, 520}, Dims{300, 8, 1000}}) {
    const Array x = random.values(float32, shape);
    cumsum(x, float32, {.axis = 1});
    sum(x, float32, {.axes = Dims{1}});
  }
}

TEST_P(Sums, EveryPairOfDTypes) {
  for (const DType from : all_dtypes()) {
    for (const DType to : all_dtypes()) {
      if (is_complex(from) && !is_complex(to)) continue;
      for (const Dims& shape : {Dims{2, 2051, 1}, Dims{1, 41, 37}}) {
        const Array x = random.values(from, shape);
        cumsum(x, to, {.axis = 1});
        sum(x, to, {.axes = Dims{1}});
      }
    }
  }
}

TEST_P(Sums, WideningAcrossTiles) {
  const std::pair<DType, DType> pairs[] = {
      {boolean, int64}, {boolean, int32},    {uint8, int32},     {int8, int64},
      {int16, int32},   {uint16, int64},     {int32, int64},     {float16, float32},
      {int64, int64},   {bfloat16, float32}, {float32, float64}, {complex64, complex128}};
  for (const auto& [from, to] : pairs) {
    for (const Dims& shape : typical_shapes) {
      const Array x = random.values(from, shape);
      cumsum(x, to, {.axis = 1, .reverse = random.one_in(2)});
      sum(x, to, {.axes = Dims{1}});
    }
  }
}

TEST_P(Sums, EveryCombinationOfOptions) {
  for (const DType dtype : {float32, int64}) {
    for (const Dims& shape : typical_shapes) {
      const Array x = random.values(dtype, shape);
      const std::optional<Array> initials[] = {std::nullopt, Array::scalar(-3),
                                               random.values(dtype, {shape[0], shape[2]})};
      for (const auto& initial : initials) {
        for (int flags = 0; flags < 6; ++flags) {
          cumsum(x, dtype,
                 {.axis = -2,
                  .exclusive = flags / 2 == 1,
                  .reverse = flags % 2 == 1,
                  .include_initial = flags / 2 == 2,
                  .initial = initial});
        }
      }
    }
  }
}

TEST_P(Sums, InitialBroadcastsAndKeepsItsPrecision) {
  const Array x = random.values(complex64, {3, 50, 4});
  for (const Dims& shape : {Dims{}, Dims{4}, Dims{3, 1}, Dims{3, 4}}) {
    for (const DType dtype : {int8, bfloat16, float64, complex128}) {
      cumsum(x, complex64, {.axis = 1, .initial = random.values(dtype, shape)});
    }
  }
  cumsum(x, complex64, {.axis = 1, .initial = Array::scalar(std::complex(1.5, -2.0))});
  cumsum(x, complex64, {.axis = 1, .initial = Array::scalar(1.5)});
  EXPECT_EQ(
      cumsum(Array::of(float32, {-1}), float32, {.initial = Array::scalar(1 + 0x1p-40)}).values(),
      Numbers{0x1p-40});
}

TEST_P(Sums, EverySetOfAxes) {
  const Array dense = random.values(float32, {5, 6, 7, 33});
  for (const Array& x : {dense, dense.permute({2, 0, 3, 1}), dense.slice(2, 1, 3, 2).flip(0)}) {
    for (int mask = 0; mask < 16; ++mask) {
      Dims axes;
      for (int d = 0; d < 4; ++d) {
        if ((mask >> d & 1) != 0) axes.push_back(d % 2 == 0 ? d : d - 4);
      }
      sum(x, float32, {.axes = axes, .keepdims = mask % 3 == 0});
    }
    sum(x, float64);
  }
}

TEST_P(Sums, EmptyAndDimensionlessArrays) {
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{0, 3}, Dims{3, 0}, Dims{1, 1}}) {
    const Array x = random.values(float32, shape);
    cumsum(x, float32);
    cumsum(x, float32, {.exclusive = true});
    cumsum(x, float32, {.include_initial = true});
    cumsum(x, float32, {.reverse = true, .include_initial = true, .initial = Array::scalar(2.5)});
    sum(x, float32);
  }
}

TEST_P(Sums, NegativeZerosStayNegative) {
  for (const DType dtype : real_floats) {
    for (const Dims& shape : typical_shapes) {
      const Array x = Array(dtype, shape).fill([](std::int64_t) { return -0.0; });
      cumsum(x, dtype, {.axis = 1});
      cumsum(x, dtype, {.axis = 1, .exclusive = true});
      sum(x, dtype, {.axes = Dims{1}});
    }
  }
}

TEST_P(Sums, NonFiniteValuesSpreadAsInALoop) {
  const Number specials[] = {INFINITY, -INFINITY, NAN};
  for (const DType dtype : {bfloat16, float16, float64}) {
    for (const Dims& shape : typical_shapes) {
      const Array x = Array(dtype, shape).fill([&](std::int64_t) {
        return random.below(shape[1]) < 2 ? random.pick(specials) : random.unit();
      });
      cumsum(x, dtype, {.axis = 1, .exclusive = true});
      sum(x, dtype, {.axes = Dims{1}});
    }
  }
}

TEST_P(Sums, SubnormalsAreKept) {
  const std::pair<DType, Number> smallest[] = {
      {float16, 0x1p-24}, {bfloat16, 0x1p-133}, {float32, 0x1p-149}, {float64, 0x1p-1074}};
  for (const auto& pair : smallest) {
    const Array x =
        Array(pair.first, {3001}).fill([&](std::int64_t) { return pair.second * random.below(3); });
    cumsum(x, x.dtype);
    sum(x, x.dtype);
    add(x, x, x.dtype);
  }
}

TEST_P(Sums, ResultsMayOverflowTheirDTypeAndComeBack) {
  EXPECT_EQ(cumsum(Array::of(float16, {65504, 15, 1, -65504}), float16).values(),
            (Numbers{65504, 65504, INFINITY, 16}));
  EXPECT_EQ(cumsum(Array::of(float32, {0x1p127, 0x1p127, -0x1p127}), float32).values(),
            (Numbers{0x1p127, INFINITY, 0x1p127}));
}

TEST_P(Sums, EveryHalfIsRoundedToNearestEvenOnce) {
  for (const DType dtype : {float16, bfloat16}) {
    // Each positive finite value's midpoint with the next, and the float64 numbers either side.
    Array halves =
        Array(uint16, {dtype == float16 ? 0x7c00 : 0x7f80}).fill([](auto i) { return i; });
    halves.dtype = dtype;
    const Numbers values = halves.values();
    const std::int64_t count = 3 * (std::ssize(values) - 1);
    const Array ties = Array(float64, {count}).fill([&](std::int64_t i) {
      const auto tie = static_cast<double>((values[i / 3] + values[i / 3 + 1]) / 2);
      return (i % 2 == 0 ? 1 : -1) * std::nextafter(tie, tie * static_cast<double>(i % 3));
    });
    Numbers expected = ties.values();
    for (Number& value : expected) value = oracle::convert(value, dtype);
    const Array zeros = Array(dtype, {1, count}).fill([](std::int64_t) { return 0; });
    EXPECT_TRUE(cumsum(zeros, dtype, {.initial = ties}).values() == expected) << name_of(dtype);
  }
}

}  // namespace
}  // namespace upsweep::test
