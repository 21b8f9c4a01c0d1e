// What only the CPU back end has: a thread pool, and stores that bypass the cache.
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <numeric>
#include <thread>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Host = Checked;
const std::vector<Target> hosts = [] {
  std::vector<Target> all = targets();
  std::erase_if(all, [](const Target& target) { return target.gpu; });
  return all;
}();
INSTANTIATE_TEST_SUITE_P(, Host, testing::ValuesIn(hosts), testing::PrintToStringParamName());

/// Whether a scan that is long enough for threads to share comes out right.
bool counts_ones(int threads) {
  const std::vector<std::int64_t> ones(1 << 20, 1);
  std::vector<std::int64_t> sums(ones.size());
  std::vector<std::int64_t> expected(ones.size());
  std::iota(expected.begin(), expected.end(), 1);
  upsweep::cumsum(Cpu{.threads = threads}, ones, sums);
  return sums == expected;
}

TEST_P(Host, ForkedChildDoesNotHang) {
  ASSERT_TRUE(counts_ones(4));
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(counts_ones(4) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(Host, SeveralCallersAtOnce) {
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([] {
      for (int call = 0; call < 5; ++call) EXPECT_TRUE(counts_ones(3));
    });
  }
}

TEST_P(Host, CallerInsideAParallelRegion) {
  // OpenMP gives a nested region one thread, however many were planned for.
#pragma omp parallel num_threads(2)
  EXPECT_TRUE(counts_ones(4));
}

TEST_P(Host, RoundingModeOfTheCallerAndItsPoolChangesNothing) {
  // A new thread gets a pool of its own, which starts in that thread's mode.
  std::jthread([] {
    std::fesetround(FE_UPWARD);
#pragma omp parallel num_threads(2)
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    const std::vector<float> tiny(1 << 20, 0x1p-60F);
    std::vector<float> out(tiny.size());
    upsweep::cumsum(Cpu{.threads = 2}, tiny, out, {.initial = 1});
    EXPECT_EQ(std::count(out.begin(), out.end(), 1.0F), out.size());
    upsweep::add(Cpu{.threads = 2}, ConstView(tiny), 2, out);
    EXPECT_EQ(std::count(out.begin(), out.end(), 2.0F), out.size());
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
  }).join();
}

TEST_P(Host, ManyThreadsShareBlocks) {
  threads = 16;
  for (const Dims& shape : {Dims{3, 700001, 1}, Dims{1, 2100, 700}}) {
    const Array x = random.values(float32, shape);
    const Array offsets = random.offsets(shape[1], shape[1] / 50);
    cumsum(x, float32, {.axis = 1, .reverse = true});
    cumsum(x, float32, {.axis = 1, .initial = Array::scalar(2), .offsets = offsets});
    sum(x, float32, {.axes = Dims{1}, .offsets = offsets});
  }
}

TEST_P(Host, ShortLinesOnEitherSideOfEveryLimit) {
  // 531 lines are more than a batch, and end in part of a pack.
  for (const DType dtype : each_size) {
    for (const std::int64_t columns : {1, 2, 3, 5}) {
      for (const std::int64_t steps : {2, 3, 4, 7, 8, 15, 16, 21, 22, 63, 64}) {
        const Array x = random.values(dtype, {steps < 5 ? 531 : 37, steps, columns});
        const Array initial = random.values(dtype, {x.shape[0], columns});
        cumsum(x, dtype, {.axis = 1, .reverse = true, .include_initial = true});
        sum(x, dtype, {.axes = Dims{1}});
        if (is_float(dtype)) {
          linear_scan(random.gates(dtype, x.shape, 1), x, dtype, {.axis = 1, .initial = initial});
        }
        cumsum(x, x, {.axis = 1, .exclusive = true, .initial = initial});
      }
    }
  }
}

TEST_P(Host, NarrowIntegersFillABlocksTotal) {
  for (const auto& [dtype, extreme] : {std::pair(uint16, 65535), {int16, -32768}}) {
    for (const Dims& shape : {Dims{100001, 1}, Dims{40001, 3}}) {
      const Array x = Array(dtype, shape).fill([value = extreme](std::int64_t) { return value; });
      sum(x, int64, {.axes = Dims{0}});
      cumsum(x, int64);
    }
  }
}

TEST_P(Host, CarriesPassThroughSeveralGroupsOfBlocks) {
  // A repeated row makes a long axis out of little memory.
  sum(random.values(float64, {1, 2}).repeat(0, 4500001), float64, {.axes = Dims{0}});
}

TEST_P(Host, OutputsTooLargeForTheCache) {
  const Array x = random.values(float32, {4100, 1028});
  const Array out(float64, x.shape, 2);
  cumsum(x, out.snapshot(), {.axis = 0});
  cumsum(x, out.snapshot(), {.axis = 1, .exclusive = true, .reverse = true});
  add(x, x.slice(0, 0, 1), out.snapshot());
  // Only a reversed row's far end need be aligned for its stores to be streamed.
  const Array longer(float64, {4100, 1030}, 1);
  cumsum(x, longer.slice(1, 0, 1029), {.axis = 1, .reverse = true, .include_initial = true});
}

}  // namespace
}  // namespace upsweep::test
