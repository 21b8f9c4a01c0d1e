// Inputs that other libraries' users got wrong answers for.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Cases = Checked;
UPSWEEP_INSTANTIATE(Cases);

TEST_P(Cases, TotalDoesNotFall) {
  EXPECT_EQ(cumsum(Array::of(float32, {1 << 24, 1, 1, 0}), float32).values(),
            (Numbers{16777216, 16777216, 16777218, 16777218}));
}

TEST_P(Cases, DistributionDoesNotFall) {
  Numbers weights(32000);
  Number total = 0;
  for (Number& weight : weights) {
    weight = random.one_in(2) ? 0 : std::exp(4 * random.normal());
    total += weight;
  }
  for (Number& weight : weights) weight /= total;
  const Numbers sums = cumsum(Array::of(float32, weights), float32).values();
  EXPECT_TRUE(std::is_sorted(sums.begin(), sums.end()));
  for (std::size_t i = 1; i < sums.size(); ++i) {
    if (weights[i] != 0) continue;
    ASSERT_EQ(sums[i], sums[i - 1]) << i;
  }
}

TEST_P(Cases, HalvesAreSummedInFloat64AndRoundedOnce) {
  // These sums are exact in float64, so there is one right answer.
  const Array x = Array(float16, {500000}).fill([&](std::int64_t) { return random.normal(); });
  Numbers expected = x.values();
  Number total = 0;
  for (Number& value : expected) value = oracle::convert(total += value, float16);
  EXPECT_TRUE(cumsum(x, float16).values() == expected);
}

TEST_P(Cases, RoundingDoesNotPassThroughFloat32) {
  // Each last sum is just past a tie, by less than float32 can hold.
  EXPECT_EQ(cumsum(Array::of(bfloat16, {256, 1, 0x1p-30}), bfloat16).values(),
            (Numbers{256, 256, 258}));
  EXPECT_EQ(cumsum(Array::of(float16, {2048, 1, 0x1p-24}), float16).values(),
            (Numbers{2048, 2048, 2050}));
  EXPECT_EQ(sum(Array::of(bfloat16, {258, 1, -0x1p-30}), bfloat16).values(), Numbers{258});
}

TEST_P(Cases, NarrowIntegersWidenBeforeTheyAreSummed) {
  EXPECT_EQ(cumsum(Array::of(int8, {100, 28, 1}), int32, {.exclusive = true}).values(),
            (Numbers{0, 100, 128}));
}

TEST_P(Cases, BoolsAreCounted) {
  EXPECT_EQ(cumsum(Array::of(boolean, {1, 1, 1, 1}), int64).values(), (Numbers{1, 2, 3, 4}));
}

TEST_P(Cases, NegativeZeroIsKept) {
  const Array x = Array::of(float32, {-0.0, -0.0, 1});
  EXPECT_EQ(cumsum(x, float32).bits(), x.bits());
}

TEST_P(Cases, InfinityDoesNotTurnToNaN) {
  for (const std::int64_t length : {1, 2, 7, 33, 255, 1025, 4097, 20001, 70001}) {
    const Array x = Array(float64, {length}).fill([](std::int64_t) { return INFINITY; });
    EXPECT_TRUE(cumsum(x, float64).bits() == x.bits()) << length;
  }
}

TEST_P(Cases, NegativeStrides) {
  const Array x = Array(float64, {3, 4}).fill([](std::int64_t i) { return i; }).flip(1);
  EXPECT_EQ(cumsum(x, float64, {.axis = 1}).slice(0, 0, 1).values(), (Numbers{3, 5, 6, 6}));
}

TEST_P(Cases, ShiftedWiderOutput) {
  const Array buffer = Array::of(int64, {0, 0, 0});
  cumsum(Array::of(int32, {3, 4}), buffer.slice(0, 1, 2));
  EXPECT_EQ(buffer.values(), (Numbers{0, 3, 7}));
}

TEST_P(Cases, EmptyAxis) {
  const Array x(float32, {2, 0});
  cumsum(x, float32, {.axis = 1});
  cumsum(x, float32, {.axis = 1, .reverse = true});
  EXPECT_EQ(sum(x, float32, {.axes = Dims{1}}).values(), (Numbers{0, 0}));
  EXPECT_THROW(cumsum_shape(x.shape, {.axis = 2}), std::out_of_range);
}

TEST_P(Cases, SameBitsOnEveryRun) {
  const Array x = Array(float32, {1000000}).fill([](std::int64_t i) {
    return std::fmod(static_cast<double>(i) * std::numbers::pi, 1.0);
  });
  const auto first = cumsum(x, float32).bits();
  verifies = false;
  for (int repeat = 0; repeat < 5; ++repeat) EXPECT_TRUE(cumsum(x, float32).bits() == first);
}

TEST_P(Cases, LeadingZero) {
  const Array x = Array::of(int64, {1, 1, 1});
  EXPECT_EQ(cumsum(x, int64, {.exclusive = true}).values(), (Numbers{0, 1, 2}));
  EXPECT_EQ(cumsum(x, int64, {.include_initial = true}).values(), (Numbers{0, 1, 2, 3}));
}

TEST_P(Cases, ReverseDoesNotSubtract) {
  const Array x = Array(float32, {64}).fill([](std::int64_t i) { return i < 32 ? 1e8 : 1; });
  EXPECT_EQ(cumsum(x, float32, {.reverse = true}).values()[32], 32);
}

TEST_P(Cases, Segments) {
  const Array x = Array::of(int64, {1, 2, 3, 4, 5});
  const Array offsets = Array::of(int64, {0, 3, 3, 5});
  EXPECT_EQ(cumsum(x, int64, {.offsets = offsets}).values(), (Numbers{1, 3, 6, 4, 9}));
  EXPECT_EQ(sum(x, int64, {.offsets = offsets}).values(), (Numbers{6, 0, 9}));
}

TEST_P(Cases, Recurrence) {
  EXPECT_EQ(linear_scan(Array::scalar(0.5), Array::of(float64, {1, 2, 3, 4}), float64).values(),
            (Numbers{1, 2.5, 4.25, 6.125}));
}

}  // namespace
}  // namespace upsweep::test
