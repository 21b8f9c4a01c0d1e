// Times the CPU back end beside what a C++ programmer has without it: the standard library's scans,
// on oneTBB's threads and on one, and a plain loop for the recurrence.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <execution>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace {

/// The median of nine batches of calls, in microseconds a call.
double time_of(std::int64_t elements, const std::function<void()>& call) {
  // The pool that ran last spins for a while, and would take cores from this one.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::int64_t batch = std::max<std::int64_t>(1, (1 << 24) / (elements + 1024));
  std::vector<double> samples(9);
  call();
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < batch; ++i) call();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    sample = taken.count() / static_cast<double>(batch);
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

template <class T>
std::vector<T> values(std::int64_t count) {
  std::vector<T> x(count);
  for (std::int64_t i = 0; i < count; ++i) x[i] = static_cast<T>(i % 7 - 3);
  return x;
}

template <class T>
void time_scans(std::int64_t count) {
  const std::vector<T> x = values<T>(count);
  std::vector<T> out(count);
  const double ours = time_of(count, [&] { upsweep::cumsum(upsweep::Cpu{}, x, out); });
  const double serial =
      time_of(count, [&] { std::inclusive_scan(x.begin(), x.end(), out.begin()); });
  const double parallel = time_of(count, [&] {
    std::inclusive_scan(std::execution::par_unseq, x.begin(), x.end(), out.begin());
  });
  std::printf("%-12s%-8s%10lld%12.2f%12.2f%12.2f\n", "cumsum", name_of(upsweep::dtype_of<T>).data(),
              static_cast<long long>(count), ours, serial, parallel);
}

void time_recurrence(std::int64_t count) {
  const std::vector<float> a(count, 0.99F);
  const std::vector<float> b = values<float>(count);
  std::vector<float> out(count);
  const double ours =
      time_of(count, [&] { upsweep::linear_scan(upsweep::Cpu{}, upsweep::ConstView(a), b, out); });
  const double loop = time_of(count, [&] {
    float h = 0;
    for (std::int64_t i = 0; i < count; ++i) out[i] = h = a[i] * h + b[i];
  });
  std::printf("%-12s%-8s%10lld%12.2f%12.2f\n", "linear_scan", "float32",
              static_cast<long long>(count), ours, loop);
}

}  // namespace

int main() {
  const upsweep::Info info = upsweep::info();
  std::printf("%s, %d threads, microseconds a call\n", info.cpu_instructions.c_str(),
              info.cpu_threads);
  std::printf("%30s%12s%12s%12s\n", "elements", "upsweep", "plain loop", "par_unseq");
  for (const std::int64_t count : {1 << 4, 1 << 10, 1 << 16, 1 << 20, 1 << 26}) {
    time_scans<float>(count);
    time_scans<double>(count);
    time_scans<std::int32_t>(count);
    time_scans<std::int64_t>(count);
    time_recurrence(count);
  }
}
