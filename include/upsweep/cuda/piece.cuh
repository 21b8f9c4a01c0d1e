// Copies of one contiguous piece of memory, at any alignment, by one warp. The piece has the same
// address modulo a chunk in both memories.
#pragma once

#include "upsweep/cuda/primitives.cuh"

namespace upsweep::gpu {

UPSWEEP_DEVICE int lane_index() { return static_cast<int>(threadIdx.x) % warp_size; }

/// How far an address is into its chunk.
UPSWEEP_DEVICE int skew(const char* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % chunk_bytes);
}

/// The bytes from an address to the first sector that begins at or after it.
UPSWEEP_DEVICE int to_sector(const char* address) {
  return static_cast<int>(-reinterpret_cast<std::uintptr_t>(address) % sector_bytes);
}

/// Starts a load: in bulk, holding the barrier's phase open until it lands, or else as chunk loads.
/// Chunks are read whole, unless they reach beyond the array. Those bytes go by a lane each.
UPSWEEP_DEVICE void start_piece_load(int shared, const char* global, int bytes, const Bounds& array,
                                     Barrier& barrier, std::uint64_t policy) {
  int begin = -skew(global);
  int end = bytes + (-skew(global + bytes) & (chunk_bytes - 1));
  if (global + begin < array.begin) begin += chunk_bytes;
  if (global + end > array.end) end -= chunk_bytes;
  const int lane = lane_index();
  if constexpr (has_bulk_copy) {
    if (lane == 0 && end > begin) {
      barrier.start_bulk_load(shared_at(shared + begin), global + begin, end - begin, policy);
    }
  } else {
#pragma unroll 4
    for (int at = begin + lane * chunk_bytes; at < end; at += warp_size * chunk_bytes) {
      start_chunk_load(shared_at(shared + at), global + at);
    }
  }
  const int head = max(begin, 0);
  const int at = lane < head ? lane : lane - head + max(end, head);
  if (at < bytes) *shared_at(shared + at) = global[at];
  __syncwarp();
}

/// Makes what this thread wrote to shared memory fit to be stored, after a barrier.
UPSWEEP_DEVICE void prepare_piece_store() {
  if constexpr (has_bulk_copy) fence_before_bulk_copy();
}

/// Starts a store. Each write to part of a sector costs L2 as much as many whole ones, so the
/// bytes at either end go in one request, by a lane each.
UPSWEEP_DEVICE void start_piece_store(char* global, int shared, int bytes) {
  const int head = min(to_sector(global), bytes);
  const int body = (bytes - head) / sector_bytes * sector_bytes;
  const int lane = lane_index();
  if constexpr (has_bulk_copy) {
    if (lane == 0 && body > 0) start_bulk_store(global + head, shared_at(shared + head), body);
  } else {
#pragma unroll 4
    for (int at = head + lane * chunk_bytes; at < head + body; at += warp_size * chunk_bytes) {
      *reinterpret_cast<uint4*>(global + at) = *shared_at<uint4>(shared + at);
    }
  }
  if (lane < head) global[lane] = *shared_at(shared + lane);
  if (const int at = head + body + lane; at < bytes) global[at] = *shared_at(shared + at);
}

/// Waits until the warp may write over what it stored, or exit.
UPSWEEP_DEVICE void await_piece_store() {
  if constexpr (has_bulk_copy) await_bulk_stores();
  __syncwarp();
}

}  // namespace upsweep::gpu
