// The life of scratch memory, among streams and processes that come and go. These tests measure and
// exhaust the GPU's memory, so they need it to themselves.
#include <algorithm>
#include <cstdlib>
#include <future>

#include "stress/kernels.hpp"
#include "stress/repetition.hpp"
#include "support/device.hpp"

namespace upsweep::test {
namespace {

using namespace std::chrono_literals;
using device::check;

/// An element with 1 in each byte, which cudaMemset can write.
constexpr std::uint32_t unit = 0x01010101;

Memory units(std::int64_t count) {
  Memory memory(true, count * std::int64_t{sizeof(unit)});
  check(cudaMemset(memory.data(), 1, memory.size()));
  check(cudaDeviceSynchronize());
  return memory;
}

std::uint32_t last_element(const Memory& memory) {
  std::uint32_t value = 0;
  memory.read(memory.size() - std::int64_t{sizeof(value)}, &value, sizeof(value));
  return value;
}

TEST(Resources, ThousandsOfStreamsLeaveNoMemoryBehind) {
  const std::deque<FirstRun> runs = run_all_once();
  const std::vector<Repetition> repetitions = repetitions_of(runs);
  // Each stream is destroyed with its work still queued.
  const auto use_streams = [&](std::int64_t count) {
    for (; count > 0; count -= std::ssize(repetitions)) {
      for (const Repetition& each : repetitions) each.repeat(device::make_stream().get());
      check(cudaDeviceSynchronize());
    }
  };
  use_streams(500);
  const std::int64_t before = device::free_bytes();
  use_streams(8000);
  // The least scratch for each stream would be several times this, which is two steps of a pool.
  EXPECT_LE(before - device::free_bytes(), 64 << 20);
  for (const Repetition& each : repetitions) each.expect_no_differences();
}

TEST(Resources, PerThreadStreamsShareAHandleButNoScratch) {
  const std::deque<FirstRun> runs = run_all_once();
  const auto use_own_stream = [&] {
    const std::vector<Repetition> repetitions = repetitions_of(runs);
    for (int round = 0; round < 50; ++round) {
      for (const Repetition& each : repetitions) each.repeat(cudaStreamPerThread);
    }
    check(cudaStreamSynchronize(cudaStreamPerThread));
    for (const Repetition& each : repetitions) each.expect_no_differences();
  };
  // Later threads meet the scratch of streams that ended with earlier ones.
  for (int generation = 0; generation < 2; ++generation) {
    std::future<void> threads[4];
    for (std::future<void>& each : threads) each = std::async(std::launch::async, use_own_stream);
    for (std::future<void>& each : threads) each.get();
  }
}

TEST(Resources, ScratchGrowsUnderQueuedWork) {
  // Scans of columns need the most scratch, and the larger of these need more than any case does.
  constexpr std::int64_t columns = 32;
  constexpr std::int64_t most_rows = 1 << 20;
  const Memory input = units(most_rows * columns);
  const auto stream = device::make_stream();
  const auto rows_of = [](const Memory& memory) {
    return memory.size() / (columns * std::int64_t{sizeof(unit)});
  };
  const auto scan_into = [&](const Memory& out) {
    const Dims shape{rows_of(out), columns};
    cumsum(Cuda{.stream = stream.get()}, {input.data(), DType::uint32, shape},
           {out.data(), DType::uint32, shape}, {.axis = 0});
  };
  std::vector<Memory> outputs;
  for (std::int64_t rows = 1 << 12; rows <= most_rows; rows *= 2) {
    outputs.push_back(units(rows * columns));
  }
  // CUDA may wait while it first loads a kernel.
  scan_into(outputs.front());

  device::hold_multiprocessors(500ms, stream.get());
  for (const Memory& out : outputs) scan_into(out);
  EXPECT_EQ(cudaStreamQuery(stream.get()), cudaErrorNotReady) << "a call waited for the GPU";
  check(cudaStreamSynchronize(stream.get()));
  for (const Memory& out : outputs) {
    std::vector<std::uint32_t> sums(rows_of(out) * columns);
    out.read(0, sums.data(), out.size());
    std::uint32_t index = 0;
    EXPECT_TRUE(std::all_of(sums.begin(), sums.end(),
                            [&](std::uint32_t sum) {
                              return sum ==
                                     static_cast<std::uint32_t>(index++ / columns + 1) * unit;
                            }))
        << rows_of(out) << " rows";
  }
}

TEST(Resources, AGoodCallFollowsRunningOutOfMemory) {
  constexpr std::uint32_t count = (1 << 28) - 1;
  const Memory memory = units(count + 1);
  auto* data = reinterpret_cast<std::uint32_t*>(memory.data());
  // The overlap needs a temporary of 1 GiB.
  const auto scan = [&](const Place& place) { cumsum(place, {data, count}, {data + 1, count}); };
  try {
    const Memory hoard(true, device::free_bytes() - (256 << 20));
    device::launch(scan, false);
    ADD_FAILURE() << "the call found memory";
  } catch (const CudaError& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "cudaErrorMemoryAllocation", error.what());
  }
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(last_element(memory), unit);
  device::launch(scan, false);
  EXPECT_EQ(last_element(memory), count * unit);
}

[[noreturn]] void exit_with_work_queued() {
  const std::deque<FirstRun> runs = run_all_once();
  const std::vector<Repetition> repetitions = repetitions_of(runs);
  const auto stream = device::make_stream();
  // The comparison's kernel is loaded before the stream is held.
  repetitions.front().repeat(stream.get());
  device::hold_multiprocessors(500ms, stream.get());
  for (const Repetition& each : repetitions) each.repeat(stream.get());
  std::exit(cudaStreamQuery(stream.get()) == cudaErrorNotReady ? EXIT_SUCCESS : EXIT_FAILURE);
}

TEST(Resources, TheProcessExitsWithWorkQueued) {
  // This style starts the program afresh. CUDA does not survive a plain fork.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_queued(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace upsweep::test
