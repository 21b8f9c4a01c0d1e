// Very many calls at once, on a GPU that is mostly taken for half of the time.
#include "stress/load.hpp"

#include <atomic>
#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>

#include "stress/kernels.hpp"
#include "stress/repetition.hpp"
#include "support/random.hpp"

namespace upsweep::test {
namespace {

using namespace std::chrono_literals;

constexpr int host_threads = 4;
constexpr int streams_per_thread = 2;
/// A thread waits for its streams this often, so that progress on the host is progress on the GPU.
constexpr int calls_between_waits = 256;
constexpr auto longest_stall = 20s;

/// A stream, with its own output and graph for each case.
class Lane {
 public:
  explicit Lane(const std::deque<FirstRun>& runs) : repetitions_(repetitions_of(runs)) {
    for (const Repetition& each : repetitions_) {
      graphs_.push_back(
          device::capture([&](const Place& place) { each.call(place); }, stream_.get()));
    }
  }

  void queue(std::size_t index, Random& random) const {
    if (!random.one_in(16)) return repetitions_[index].repeat(stream_.get());
    device::check(cudaGraphLaunch(graphs_[index].get(), stream_.get()));
    repetitions_[index].compare(stream_.get());
  }

  void wait() const { device::check(cudaStreamSynchronize(stream_.get())); }

  void expect_no_differences() const {
    for (const Repetition& each : repetitions_) each.expect_no_differences();
  }

 private:
  std::shared_ptr<CUstream_st> stream_ = device::make_stream();
  std::vector<Repetition> repetitions_;
  std::vector<std::shared_ptr<CUgraphExec_st>> graphs_;
};

/// Large cases are drawn less often, so that they do not take most of the time.
std::size_t draw_case(const std::deque<FirstRun>& runs, Random& random) {
  while (true) {
    const std::size_t index = random.below(std::ssize(runs));
    if (random.below(runs[index].result().size()) < 1 << 20) return index;
  }
}

/// Waits for a thread. A GPU that hangs would hang every destructor too, so a stall ends the
/// process.
void watch(const std::future<void>& thread, const std::atomic<std::int64_t>& started) {
  for (std::int64_t seen = started; thread.wait_for(longest_stall) == std::future_status::timeout;
       seen = started) {
    if (started != seen) continue;
    std::cerr << "FAILED: the GPU hangs after " << seen << " calls\n";
    std::_Exit(EXIT_FAILURE);
  }
}

TEST(Load, NoCallHangsOrDiffersFromItsFirstRun) {
  const std::deque<FirstRun> runs = run_all_once();
  std::deque<Lane> lanes;
  for (int lane = 0; lane < host_threads * streams_per_thread; ++lane) lanes.emplace_back(runs);

  std::atomic<std::int64_t> started = 0;
  const auto make_calls = [&](int thread) {
    Random random(thread);
    const auto lane = [&](std::int64_t index) -> const Lane& {
      return lanes[thread * streams_per_thread + index];
    };
    for (bool more = true; more;) {
      for (int call = 0; call < calls_between_waits; ++call) {
        more = started++ < launch_count;
        if (!more) break;
        lane(random.below(streams_per_thread)).queue(draw_case(runs, random), random);
      }
      for (int index = 0; index < streams_per_thread; ++index) lane(index).wait();
    }
  };
  std::atomic<bool> finished = false;
  const auto crowd_out = [&] {
    const auto stream = device::make_stream();
    while (!finished) {
      device::hold_multiprocessors(50ms, stream.get());
      device::check(cudaStreamSynchronize(stream.get()));
      std::this_thread::sleep_for(50ms);
    }
  };

  std::future<void> crowding = std::async(std::launch::async, crowd_out);
  std::future<void> callers[host_threads];
  for (int thread = 0; thread < host_threads; ++thread) {
    callers[thread] = std::async(std::launch::async, make_calls, thread);
  }
  for (const std::future<void>& caller : callers) watch(caller, started);
  finished = true;
  watch(crowding, started);
  for (std::future<void>& caller : callers) caller.get();
  crowding.get();
  for (const Lane& lane : lanes) lane.expect_no_differences();
}

}  // namespace
}  // namespace upsweep::test
