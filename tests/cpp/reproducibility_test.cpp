// The order of additions depends on nothing but the problem. Float64 shows any change in it.
#include "cpu/backend.hpp"
#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Reproducibility = Checked;
UPSWEEP_INSTANTIATE(Reproducibility);

/// Shapes to work on along axis 1.
const Dims shapes[] = {{1, 600011, 1}, {5, 70001, 1}, {40, 5001, 1}, {3000, 37, 1},
                       {1, 100003, 3}, {3, 9001, 20}, {2, 300, 700}};

/// The results of every operation along axis 1, each with the batch as its first dimension.
std::vector<Array> results(Checked& test, const Array& a, const Array& x, std::int64_t shift = 0) {
  test.verifies = false;
  const Array offsets = Random().offsets(x.shape[1], 1 + x.shape[1] / 20);
  const auto out = [&] { return Array(float64, x.shape, shift); };
  return {test.cumsum(x, out(), {.axis = 1}),
          test.cumsum(x, out(), {.axis = 1, .exclusive = true, .reverse = true}),
          test.cumsum(x, out(), {.axis = 1, .offsets = offsets}),
          test.sum(x, float64, {.axes = Dims{1}}),
          test.sum(x, float64, {.axes = Dims{1}, .offsets = offsets}),
          test.linear_scan(a, x, out(), {.axis = 1}),
          test.linear_total(a, x, {.axis = 1})};
}

void expect_same(const std::vector<Array>& first, const std::vector<Array>& second) {
  for (std::size_t i = 0; i < first.size(); ++i) {
    EXPECT_TRUE(first[i].bits() == second[i].bits()) << "result " << i << ": " << second[i];
  }
}

/// A copy of `x` at another address.
Array shifted(const Array& x, std::int64_t shift) {
  return Array(x.dtype, x.shape, shift).fill([values = x.values()](auto i) { return values[i]; });
}

TEST_P(Reproducibility, AcrossRunsThreadsAndAlignments) {
  for (const Dims& shape : shapes) {
    const Array a = random.gates(float64, shape, 1);
    const Array x = random.values(float64, shape);
    threads = 1;
    const auto first = results(*this, a, x);
    threads = 2;
    expect_same(first, results(*this, a, x));
    threads = 7;
    expect_same(first, results(*this, shifted(a, 2), shifted(x, 1), 3));
  }
}

TEST_P(Reproducibility, AloneOrInABatch) {
  const Dims batches[] = {{9, 70001, 1}, {150, 9001, 1}, {400, 1001, 1}, {3000, 37, 1},
                          {9000, 7, 1},  {9, 20001, 3},  {40, 1100, 20}, {7, 1100, 75}};
  for (const Dims& shape : batches) {
    const Array a = random.gates(float64, shape, 1);
    const Array x = random.values(float64, shape);
    const auto whole = results(*this, a, x);
    for (const auto& [first, count] : {std::pair<std::int64_t, int>(shape[0] - 1, 1), {1, 3}}) {
      std::vector<Array> part = whole;
      for (Array& result : part) result = result.slice(0, first, count);
      expect_same(part, results(*this, a.slice(0, first, count), x.slice(0, first, count)));
    }
  }
}

TEST_P(Reproducibility, AcrossInstructionSets) {
  if (on_gpu()) GTEST_SKIP() << "only the CPU has instruction sets";
  for (const Dims& shape : shapes) {
    const Array a = random.gates(float64, shape, 1);
    const Array x = random.values(float64, shape);
    cpu::use_instruction_set("baseline");
    const auto first = results(*this, a, x);
    cpu::use_instruction_set(GetParam().instructions);
    expect_same(first, results(*this, a, x));
  }
}

}  // namespace
}  // namespace upsweep::test
