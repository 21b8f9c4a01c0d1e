// The kernel that runs before a segmented one, with a thread for every few segments.
#pragma once

#include "cuda/offsets.cuh"
#include "upsweep/cuda/segments.cuh"
#include "upsweep/cuda/warp.cuh"

namespace upsweep::gpu {

/// Records the segment of each tile's first step. A lane does the first few tiles of its own, and
/// the warp does any others together, since one segment may hold every tile.
inline __device__ __noinline__ void record_tiles(const Scratch scratch, std::int64_t segment,
                                                 std::uint64_t begin, std::uint64_t end,
                                                 std::uint64_t tile_steps) {
  const auto own_tile = static_cast<std::uint32_t>(begin / tile_steps);
  std::uint32_t first_tile = own_tile + (begin > own_tile * tile_steps ? 1 : 0);
  std::uint32_t end_tile = first_tile;
  if (end > first_tile * tile_steps) end_tile = (end + tile_steps - 1) / tile_steps;
#pragma unroll 1
  for (const std::uint32_t stop = min(end_tile, first_tile + warp_size); first_tile < stop;
       ++first_tile) {
    SegmentEntry::of(scratch, first_tile) = {static_cast<std::uint32_t>(segment), own_tile};
  }
  const int lane = lane_index();
  for (unsigned lanes = __ballot_sync(all_lanes, first_tile < end_tile); lanes != 0;
       lanes &= lanes - 1) {
    const int owner = __ffs(lanes) - 1;
    const SegmentEntry entry{static_cast<std::uint32_t>(segment - lane + owner),
                             __shfl_sync(all_lanes, own_tile, owner)};
    const std::uint32_t stop = __shfl_sync(all_lanes, end_tile, owner);
    for (std::uint32_t tile = __shfl_sync(all_lanes, first_tile, owner) + lane; tile < stop;
         tile += warp_size) {
      SegmentEntry::of(scratch, tile) = entry;
    }
  }
}

UPSWEEP_DEVICE void write_zero(const Tiling& tiling, std::int64_t segment, std::int64_t line) {
  const detail::Operand& output = tiling.operands[role::output];
  char* address = output.data + segment * tiling.dims[dim::step].stride[role::output];
#pragma unroll 1
  for (int d = -2; line > 0; ++d) {
    const TiledDim& each =
        d >= 0 ? tiling.outer[d] : tiling.dims[d == -2 ? dim::column : dim::batch];
    address += line % each.size * each.stride[role::output];
    line /= each.size;
  }
  if (output.dtype >= DType::float16) {
    detail::store_as(address, output.dtype, 0.0);
  } else {
    detail::store_as(address, output.dtype, std::uint64_t{0});
  }
}

/// Whether a segment at `position` may lie in a tile that has too many to go through. Half of
/// those would be on one side of it.
UPSWEEP_DEVICE bool may_be_passed_over(const Tiling& tiling, std::int64_t segment,
                                       std::int64_t position) {
  const detail::Segments& segments = tiling.segments;
  const int tile_steps = tiling.dims[dim::step].extent;
  const int half = segments_per_step * tile_steps / 2;
  return (segment >= half && segments.begin(segment - half) >= position - tile_steps) ||
         (segment + half <= segments.count &&
          segments.begin(segment + half) <= position + tile_steps);
}

/// Writes the sums of empty segments that their tile will not. The grid's rows share the lines.
inline __device__ __noinline__ void zero_empty(const Tiling& tiling, std::int64_t segment,
                                               bool empty, std::int64_t lines) {
  const int lane = lane_index();
  if (lines < warp_size) {
    for (int line = 0; empty && line < lines; ++line) write_zero(tiling, segment, line);
    return;
  }
  for (unsigned lanes = __ballot_sync(all_lanes, empty); lanes != 0; lanes &= lanes - 1) {
    for (std::int64_t line = blockIdx.y * warp_size + lane; line < lines;
         line += gridDim.y * warp_size) {
      write_zero(tiling, segment - lane + __ffs(lanes) - 1, line);
    }
  }
}

/// Checks the offsets, so that the tiles can trust them, and tells each tile where to look.
/// `summed_lines` is the number of lines of a sum, and zero for a scan.
template <int Threads>
__global__ void __launch_bounds__(Threads)
    index_segments(const __grid_constant__ Tiling tiling, const Scratch scratch,
                   const std::int64_t summed_lines) {
  const detail::Segments& segments = tiling.segments;
  const std::int64_t warp = (std::int64_t{blockIdx.x} * Threads + threadIdx.x) / warp_size;
  const auto segment = [&](int i) {
    return (warp * offsets_in_flight + i) * warp_size + lane_index();
  };
  // Segments past the last are empty ones at its end.
  const auto begin_of = [&](std::int64_t each) {
    return segments.step_at(
        read_offset(segments.address(min(each, segments.count)), segments.wide));
  };
  std::int64_t begins[offsets_in_flight];
  std::int64_t ends[offsets_in_flight];
#pragma unroll
  for (int i = 0; i < offsets_in_flight; ++i)
    begins[i] = begin_of(segment(i)), ends[i] = begin_of(segment(i) + 1);
  bool good = segment(0) > 0 || (begins[0] == 0 && begin_of(segments.count) == segments.length);
#pragma unroll
  for (int i = 0; i < offsets_in_flight; ++i)
    good = good && begins[i] >= 0 && begins[i] <= ends[i] && ends[i] <= segments.length;
  require_offsets(good);

  // Where segments are many, most warps hold no tile's first step.
  const std::uint64_t tile_steps = tiling.dims[dim::step].extent;
  const std::uint64_t next_tile =
      (from_lane(begins[0], 0) + tile_steps - 1) / tile_steps * tile_steps;
  const bool records =
      blockIdx.y == 0 && next_tile < from_lane(ends[offsets_in_flight - 1], warp_size - 1);
#pragma unroll
  for (int i = 0; i < offsets_in_flight; ++i) {
    if (records) record_tiles(scratch, segment(i), begins[i], ends[i], tile_steps);
    if (summed_lines == 0) continue;
    const bool empty = segment(i) < segments.count && begins[i] == ends[i];
    zero_empty(tiling, segment(i), empty && may_be_passed_over(tiling, segment(i), begins[i]),
               summed_lines);
  }
}

}  // namespace upsweep::gpu
