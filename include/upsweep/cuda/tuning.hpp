// The one tuning table. Values were measured on an H100 with benchmarks/cuda_peers.cu and
// `upsweep bench`. Those under "order" fix the order of additions, so every chip shares them.
#pragma once

#include <cstdint>

namespace upsweep::gpu {

inline constexpr int warp_size = 32;
inline constexpr int max_threads = 256;
inline constexpr int min_blocks = 4;
inline constexpr int map_threads = 256;
inline constexpr int add_threads = 256;

/// The most dynamic shared memory that a block may have on every supported chip (compute 8.9 has
/// 99 KB), and the most without asking. Both leave room for the kernels' static variables.
inline constexpr int shared_limit = 98 * 1024;
inline constexpr int default_shared_limit = 47 * 1024;

struct Tuning {
  // Order.
  int threads = 128;
  int tile_bytes = 32 * 1024;
  int strip_bytes = 128;
  int nodes_per_thread = 4;
  int min_passes = 1;

  // Speed alone.
  int direct_bytes = 64;
  bool prefer_direct = false;
  bool bulk = true;
  int prefetch_ahead = 0;
  bool prefetch = true;
  std::int64_t evict_first_bytes = std::int64_t{400} << 20;
  bool evict_scans = false;
  int backoff = 0;
  int min_tiles = 512;
};

}  // namespace upsweep::gpu
