// The kernel that runs before a segmented one, with a thread for each segment.
#pragma once

#include "cuda/bad_offsets.cuh"
#include "upsweep/cuda/segments.cuh"
#include "upsweep/cuda/warp.cuh"

namespace upsweep::gpu {

/// Records the segment of each tile's first step. The warp does each of its segments together,
/// since one segment may hold every tile. The segment begins in `own_tile`.
UPSWEEP_DEVICE void record_tiles(const Scratch& scratch, std::int64_t segment,
                                 std::uint32_t own_tile, std::uint32_t first_tile,
                                 std::uint32_t end_tile) {
  const int lane = threadIdx.x % warp_size;
  for (unsigned lanes = __ballot_sync(all_lanes, first_tile < end_tile); lanes != 0;
       lanes &= lanes - 1) {
    const int owner = __ffs(lanes) - 1;
    const SegmentEntry entry{static_cast<std::uint32_t>(segment - lane + owner),
                             __shfl_sync(all_lanes, own_tile, owner)};
    const std::uint32_t end = __shfl_sync(all_lanes, end_tile, owner);
    for (std::uint32_t tile = __shfl_sync(all_lanes, first_tile, owner) + lane; tile < end;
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
UPSWEEP_DEVICE void zero_empty(const Tiling& tiling, std::int64_t segment, bool empty,
                               std::int64_t lines) {
  const int lane = threadIdx.x % warp_size;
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
  const std::int64_t segment = std::int64_t{blockIdx.x} * Threads + threadIdx.x;
  const bool exists = segment < segments.count;
  const std::int64_t begin = exists ? segments.begin(segment) : 0;
  const std::int64_t end = exists ? segments.begin(segment + 1) : 0;
  require_offsets(begin >= 0 && begin <= end && end <= segments.length &&
                  (segment > 0 || begin == 0) &&
                  (segment + 1 != segments.count || end == segments.length));
  if (blockIdx.y == 0) {
    const std::uint64_t tile_steps = tiling.dims[dim::step].extent;
    const auto own_tile = static_cast<std::uint32_t>(begin / tile_steps);
    const std::uint32_t first_tile = own_tile + (begin > own_tile * tile_steps ? 1 : 0);
    std::uint32_t end_tile = first_tile;
    if (end > first_tile * tile_steps) end_tile = (end + tile_steps - 1) / tile_steps;
    record_tiles(scratch, segment, own_tile, first_tile, end_tile);
  }
  zero_empty(
      tiling, segment,
      exists && begin == end && summed_lines > 0 && may_be_passed_over(tiling, segment, begin),
      summed_lines);
}

}  // namespace upsweep::gpu
