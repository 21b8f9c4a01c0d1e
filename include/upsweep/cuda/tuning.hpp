// The one tuning table. Values were measured on an H100 with benchmarks/cuda_peers.cu and
// `upsweep bench`. Those under "order" fix the order of additions, so every chip shares them.
#pragma once

#include <cstdint>

namespace upsweep::gpu {

inline constexpr int warp_size = 32;
inline constexpr int tile_threads = 128;
inline constexpr int tile_blocks = 6;
inline constexpr int least_bulk_bytes = 1024;
inline constexpr int map_threads = 256;
inline constexpr int add_threads = 256;

/// The most dynamic shared memory that a block may have on every supported chip (compute 8.9 has
/// 99 KB), and the most without asking. Both leave room for the kernels' static variables.
inline constexpr int static_shared_bytes = 1024;
inline constexpr int shared_limit = 99 * 1024 - static_shared_bytes;
inline constexpr int default_shared_limit = 48 * 1024 - static_shared_bytes;

inline constexpr int block_overhead_bytes = 2048;
inline constexpr int ring_warps = 8;
inline constexpr int ring_warps_per_multiprocessor = 10;
inline constexpr int ring_registers = 80;
inline constexpr int multiprocessor_registers = 65536;
inline constexpr int max_stages = 8;
inline constexpr int sum_chunks_in_flight = 8;
inline constexpr int sum_threads = 256;

struct Tuning {
  // Order.

  int tile_bytes = 32 * 1024;
  int strip_bytes = 128;

  int min_passes = 1;
  int ring_row_bytes = 8192;
  int ring_run_bytes = 264;
  int ring_short_run_bytes = 200;
  int short_steps = 12;
  int whole_line_bytes = 24 * 1024;
  int sum_row_bytes = 2048;
  int sum_blocks = 16;
  int sum_parts = 2048;
  int sum_whole = 2;

  // Speed alone.
  int stages = 8;
  int ticket_bytes = 12 * 1024;
  
  int staged_steps = 64;
  int prefetch = 1;
  std::int64_t evict_first_bytes = std::int64_t{400} << 20;
  int stagger = 24;
  int min_tiles = 512;
};

}  // namespace upsweep::gpu
