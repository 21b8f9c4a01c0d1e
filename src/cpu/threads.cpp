#include "cpu/threads.hpp"

#include <pthread.h>

#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace upsweep::cpu {
namespace {

/// Whether Linux marks this process as forked without a later exec. That catches a child that loads
/// the library only after the fork, when some other library had started the parent's pool.
bool began_as_fork() {
  constexpr unsigned forked_without_exec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  // The flags are the seventh field after the program's name, which may hold any character.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & forked_without_exec) != 0;
}

bool forked = [] {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return began_as_fork();
}();

struct alignas(64) CacheLine {
  CacheLine() {}  // NOLINT(modernize-use-equals-default): pages that are not used stay untouched
  char bytes[64];
};

}  // namespace

int available_threads(const Cpu& place) {
  if (forked) return 1;
  return place.threads > 0 ? place.threads : omp_get_max_threads();
}

void wait_for(const std::atomic<std::int64_t>& flag, std::int64_t value) {
  // After a few microseconds, the other thread may be waiting for this very core.
  constexpr int patience = 4096;
  for (int spins = 0; flag.load(std::memory_order_acquire) != value;) {
    if (spins < patience) {
      ++spins;
    } else {
      std::this_thread::yield();
    }
  }
}

char* workspace(std::size_t bytes) {
  thread_local std::vector<CacheLine> lines;
  const std::size_t count = bytes / sizeof(CacheLine) + 1;
  if (lines.size() < count) lines = std::vector<CacheLine>(count);
  return reinterpret_cast<char*>(lines.data());
}

}  // namespace upsweep::cpu
