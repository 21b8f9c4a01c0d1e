// Where an operation runs.
#pragma once

#include <cstddef>
#include <variant>

struct CUstream_st;

namespace upsweep {

/// A caller's source of GPU memory for one call. Both functions are called on the calling thread,
/// before the operation returns, and are ordered on its stream: `deallocate` comes while the work
/// that uses the memory may still be queued. Memory must be aligned to 16 bytes.
class Allocator {
 public:
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* memory) noexcept = 0;

 protected:
  ~Allocator() = default;
};

/// Runs on the host and returns when the result is written.
struct Cpu {
  /// The most threads to use. Zero follows OpenMP's setting.
  int threads = 0;
};

/// Queues the work on a CUDA stream and returns at once.
struct Cuda {
  CUstream_st* stream = nullptr;
  /// The device that owns the stream and the arrays. Negative means the current one.
  int device = -1;
  /// Serves temporary arrays, and all scratch under graph capture. Null means cudaMallocAsync.
  Allocator* allocator = nullptr;
};

using Place = std::variant<Cpu, Cuda>;

}  // namespace upsweep
