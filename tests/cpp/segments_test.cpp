// The offsets option of cumsum, sum and linear_scan.
#include <cmath>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Segments = Checked;
UPSWEEP_INSTANTIATE(Segments);

/// Runs all three operations on segments of axis 1.
void check_all(Checked& test, DType dtype, const Dims& shape, const Array& offsets) {
  const Array x = test.random.values(dtype, shape);
  const Array initial = test.random.values(dtype, {shape[0], offsets.shape[0] - 1, shape[2]});
  test.cumsum(x, dtype, {.axis = 1, .offsets = offsets});
  test.cumsum(
      x, dtype,
      {.axis = 1, .exclusive = true, .reverse = true, .initial = initial, .offsets = offsets});
  test.sum(x, dtype, {.axes = Dims{1}, .offsets = offsets});
  if (!is_float(dtype)) return;
  test.linear_scan(
      test.random.gates(dtype, shape, 1), x, dtype,
      {.axis = 1, .reverse = test.random.one_in(2), .initial = initial, .offsets = offsets});
}

TEST_P(Segments, OfEveryScaleAlongRows) {
  for (const std::int64_t mean : {1, 5, 48, 700, 20000}) {
    check_all(*this, float32, {1, 70001, 1}, random.offsets(70001, mean, int32));
    check_all(*this, int64, {3, 9001, 1}, random.offsets(9001, mean));
    check_all(*this, float64, {300, 19, 1}, random.offsets(19, mean));
  }
}

TEST_P(Segments, OfEveryScaleDownColumns) {
  for (const std::int64_t mean : {1, 20, 700}) {
    check_all(*this, float32, {1, 20001, 3}, random.offsets(20001, mean));
    check_all(*this, bfloat16, {2, 1301, 40}, random.offsets(1301, mean, int32));
    check_all(*this, int32, {1, 130, 700}, random.offsets(130, mean));
  }
}

TEST_P(Segments, LongAndShortOnesMix) {
  const Array offsets = Array::of(int64, {0, 3, 600000, 600000, 600001, 1200007});
  check_all(*this, float32, {1, 1200007, 1}, offsets);
}

TEST_P(Segments, LongOnesDownColumns) {
  check_all(*this, float32, {1, 40000, 32}, Array::of(int32, {0, 25001, 25002, 40000}));
}

TEST_P(Segments, SpanManyBlocksOfASum) {
  for (const std::int64_t mean : {3, 1000, 100000, 3000000}) {
    for (const Dims& shape : {Dims{1, 2500001, 1}, Dims{3, 300001, 1}}) {
      const DType dtype = random.pick(each_size);
      sum(random.values(dtype, shape), dtype == uint8 ? int64 : dtype,
          {.axes = Dims{1}, .offsets = random.offsets(shape[1], mean)});
    }
  }
}

TEST_P(Segments, DownTheColumnsOfALargeArray) {
  if (!on_gpu()) GTEST_SKIP() << "only the GPU has another kernel from this size up";
  for (const auto& [dtype, columns] :
       {std::pair(float32, 131), {bfloat16, 256}, {int8, 544}, {float64, 67}}) {
    const Array x = random.values(dtype, {66000, columns});
    const Array bunched =
        Array(int32, {4000}).fill([](std::int64_t i) { return i / 1000 * 22000; });
    for (const Array& offsets : {random.offsets(66000, 20), random.offsets(66000, 9000), bunched}) {
      sum(x, dtype == int8 ? int32 : dtype, {.axes = Dims{0}, .offsets = offsets});
    }
  }
}

TEST_P(Segments, BeginOnTheEdgesOfTiles) {
  for (const std::int64_t length : {32, 256, 4096, 8192}) {
    const Array offsets =
        Array(int64, {32768 / length + 1}).fill([&](std::int64_t i) { return i * length; });
    check_all(*this, float32, {1, 32768, 1}, offsets);
    check_all(*this, float64, {1, 32768, 2}, offsets);
  }
}

TEST_P(Segments, MostlyEmpty) {
  // Long runs of empty segments at the start, in the middle and at the end.
  const Array offsets = Array(int32, {60001}).fill([](std::int64_t i) { return i / 20001 * 5000; });
  check_all(*this, float32, {1, 10000, 1}, offsets);
  check_all(*this, float32, {1, 10000, 2}, offsets);
  const Array apart = Array(int32, {60001}).fill([](std::int64_t i) { return i / 20001 * 50000; });
  sum(random.values(float32, {100000}), float32, {.offsets = apart});
}

TEST_P(Segments, FarOutnumberTheSteps) {
  // A GPU tile that meets this many looks its steps up, and leaves the empty ones to another
  // kernel.
  for (const std::int64_t copies : {9, 37}) {
    const Array offsets =
        Array(int32, {9001 * copies}).fill([&](std::int64_t i) { return i / copies; });
    check_all(*this, float32, {2, 9000, 1}, offsets);
  }
  const Array bunched =
      Array(int64, {300'000}).fill([](std::int64_t i) { return i / 100'000 * 5000; });
  check_all(*this, float32, {1, 10000, 1}, bunched);
  const Array few_steps = Array(int32, {4000}).fill([](std::int64_t i) { return i / 1000 * 7; });
  check_all(*this, float32, {3, 21, 40}, few_steps);
}

TEST_P(Segments, OnlyOneOrNoneAtAll) {
  check_all(*this, float32, {2, 30001, 1}, Array::of(int64, {0, 30001}));
  check_all(*this, float32, {2, 0, 3}, Array::of(int64, {0, 0, 0}));
  check_all(*this, float32, {2, 0, 3}, Array::of(int64, {0}));
}

TEST_P(Segments, EveryDType) {
  for (const DType dtype : all_dtypes()) {
    check_all(*this, dtype, {1, 5001, 1}, random.offsets(5001, 30));
    check_all(*this, dtype, {1, 301, 19}, random.offsets(301, 30));
    sum(random.values(dtype, {20001}), dtype, {.offsets = random.offsets(20001, 30)});
  }
}

TEST_P(Segments, OffsetsMayBeStrided) {
  const Array offsets = Array::of(int32, {9, -1, 4, -1, 4, -1, 0}).slice(0, 6, 4, -2);
  check_all(*this, float32, {2, 9, 3}, offsets);
}

TEST_P(Segments, InitialBroadcasts) {
  const Array x = random.values(float32, {2, 100, 3});
  const Array offsets = Array::of(int64, {0, 10, 10, 60, 100});
  for (const Array& initial : {Array::scalar(2.5), random.values(float64, {3}),
                               random.values(float16, {4, 1}), random.values(int32, {2, 1, 1})}) {
    cumsum(x, float32, {.axis = 1, .initial = initial, .offsets = offsets});
    cumsum(x, float32, {.axis = 1, .reverse = true, .initial = initial, .offsets = offsets});
  }
}

TEST_P(Segments, NothingCrossesABoundary) {
  const Number specials[] = {INFINITY, -INFINITY, NAN, 1e30};
  for (const Dims& shape : {Dims{50001, 1}, Dims{3001, 17}}) {
    for (const std::int64_t mean : {3, 300}) {
      const auto spiked = [&](std::int64_t) {
        return random.one_in(3 * mean) ? random.pick(specials) : random.unit() - 0.25;
      };
      const Array x = Array(float32, shape).fill(spiked);
      const Array a = Array(float32, shape).fill([&](std::int64_t) {
        return random.one_in(3 * mean) ? NAN : 0.75;
      });
      const Array offsets = random.offsets(shape[0], mean);
      cumsum(x, float32, {.offsets = offsets});
      cumsum(x, float32, {.exclusive = true, .reverse = true, .offsets = offsets});
      sum(x, float32, {.axes = Dims{0}, .offsets = offsets});
      linear_scan(a, x, float32, {.offsets = offsets});
    }
  }
}

TEST_P(Segments, ZerosHaveTheRightSign) {
  for (const Dims& shape : {Dims{20001, 1}, Dims{601, 17}}) {
    const Array x = Array(float32, shape).fill([](std::int64_t) { return -0.0; });
    const Array offsets = random.offsets(shape[0], 40);
    cumsum(x, float32, {.offsets = offsets});
    cumsum(x, float32, {.exclusive = true, .offsets = offsets});
    sum(x, float32, {.axes = Dims{0}, .offsets = offsets});
  }
}

}  // namespace
}  // namespace upsweep::test
