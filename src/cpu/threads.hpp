// OpenMP's threads, and memory for them to work in.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdint>

#include "upsweep/place.hpp"

namespace upsweep::cpu {

/// Has this thread round to nearest and keep subnormals for a while. XLA calls with subnormals
/// flushed, as torch may, and a pool's threads keep the mode of whichever call started them.
class StandardArithmetic {
 public:
  StandardArithmetic() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { fesetmode(&callers_); }

 private:
  femode_t callers_;
};

/// The threads that a call may use: one in a forked child, where OpenMP's pool would hang.
int available_threads(const Cpu& place);

/// The threads worth using when each should get at least one of `shares`.
inline int useful_threads(const Cpu& place, std::int64_t shares) {
  return shares < 2 ? 1
                    : static_cast<int>(std::min<std::int64_t>(available_threads(place), shares));
}

/// Calls `function(thread, threads)` on up to `wanted` threads at once. It must not throw.
template <class Function>
void in_parallel(const Cpu& place, int wanted, const Function& function) {
  if (wanted == 1) return function(0, 1);
    // Asking libgomp for a smaller team ends the spare threads, and the next call must start new
    // ones.
#pragma omp parallel num_threads(available_threads(place))
  {
    const StandardArithmetic arithmetic;
    const int threads = std::min(wanted, omp_get_num_threads());
    if (omp_get_thread_num() < threads) function(omp_get_thread_num(), threads);
  }
}

/// The first of `count` items that falls to a thread. The next thread's first ends its share.
inline std::int64_t share_begin(std::int64_t count, int thread, int threads) {
  return count / threads * thread + std::min<std::int64_t>(thread, count % threads);
}

/// Returns once another thread has stored `value`.
void wait_for(const std::atomic<std::int64_t>& flag, std::int64_t value);

/// Memory aligned to 64 bytes, which the calling thread keeps from one call to the next.
char* workspace(std::size_t bytes);

}  // namespace upsweep::cpu
