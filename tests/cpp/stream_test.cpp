// The GPU's promises about streams and graphs.
#include <atomic>
#include <chrono>
#include <thread>

#include "support/backend.hpp"
#include "support/cuda.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using device::check;

using Streams = Backend;
INSTANTIATE_TEST_SUITE_P(, Streams, testing::Values(Target{.gpu = true}),
                         testing::PrintToStringParamName());

TEST_P(Streams, GraphsReadTheirInputAtEachReplay) {
  const float values[] = {1, 2, 3, 4, 5, 6};
  const Memory memory(true, 7 * sizeof(float));
  memory.write(0, values, sizeof(values));
  auto* x = reinterpret_cast<float*>(memory.data());
  const auto stream = device::make_stream();
  const auto graph = device::capture(
      [&](const Place& place) {
        sum(place, {x, 6}, x + 6);
      },
      stream.get());
  const auto replay = [&] {
    check(cudaGraphLaunch(graph.get(), stream.get()));
    check(cudaStreamSynchronize(stream.get()));
    float total = 0;
    memory.read(sizeof(values), &total, sizeof(total));
    return total;
  };
  EXPECT_EQ(replay(), 21);
  memory.write(0, &values[1], sizeof(float));
  EXPECT_EQ(replay(), 22);
}

/// Holds a stream until the host opens it, or gives up so that a call that waits cannot hang.
struct Gate {
  std::atomic<bool> open = false;
  std::atomic<bool> gave_up = false;

  static void wait(void* self) {
    auto& gate = *static_cast<Gate*>(self);
    for (int waited = 0; !gate.open && waited < 5000; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    gate.gave_up = !gate.open;
  }
};

TEST_P(Streams, CallsReturnBeforeTheGpuIsDone) {
  const std::int64_t count = 1 << 27;
  const std::int64_t bytes = count * std::int64_t{sizeof(std::uint64_t)};
  if (2 * bytes > Memory::available(true)) GTEST_SKIP() << "needs 2 GiB";
  const Memory input(true, bytes);
  const Memory output(true, bytes);
  const View x(input.data(), uint64, {count});
  const View out(output.data(), uint64, {count});
  check(cudaMemset(input.data(), 0, bytes));
  check(cudaDeviceSynchronize());
  // CUDA may wait while it first loads a kernel, so that is done on another stream.
  launch([&](const Place& place) {
    add(place, ConstView(x), 1, x);
    cumsum(place, x, out);
  });

  const auto stream = device::make_stream();
  Gate gate;
  check(cudaLaunchHostFunc(stream.get(), Gate::wait, &gate));
  for (int call = 0; call < 32; ++call)
    cumsum(Cuda{.stream = stream.get()}, x, out, {.initial = call});
  gate.open = true;
  check(cudaStreamSynchronize(stream.get()));
  EXPECT_FALSE(gate.gave_up);
  std::int64_t last = 0;
  output.read(bytes - std::int64_t{sizeof(last)}, &last, sizeof(last));
  EXPECT_EQ(last, count + 31);
}

}  // namespace
}  // namespace upsweep::test
