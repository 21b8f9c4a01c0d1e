// Which tile a block has, and the copies between that tile and shared memory.
#pragma once

#include "upsweep/cuda/piece.cuh"
#include "upsweep/cuda/reader.cuh"

namespace upsweep::gpu {

/// The index of the block's tile. Where tiles wait for earlier ones, they are handed out in the
/// order that blocks start, so a block only ever waits for one that is running or done. This is a
/// barrier.
UPSWEEP_DEVICE std::uint32_t claim_tile(const Tiling& tiling, const Scratch& scratch) {
  if (tiling.tree.levels == 0) {
    __syncthreads();
    return blockIdx.x;
  }
  __shared__ std::uint32_t ticket;
  if (blockIdx.x < tiling.first_wave && blockIdx.x > tiling.multiprocessors) {
    const std::uint32_t start = clock();
    while (static_cast<std::uint32_t>(clock()) - start <
           (blockIdx.x - tiling.multiprocessors) * tiling.stagger)
      __nanosleep(64);
  }
  if (threadIdx.x == 0) ticket = draw_ticket(scratch, gridDim.x);
  if constexpr (has_bulk_copy) {
    // Some block is about to want this stretch, whichever ticket this one draws.
    const Prefetch& prefetch = tiling.prefetch;
    if (threadIdx.x == warp_size && prefetch.bytes > 0) {
      bulk_prefetch(prefetch.begin + std::int64_t{blockIdx.x} * prefetch.stride, prefetch.bytes);
    }
  }
  __syncthreads();
  return ticket;
}

struct Tile {
  /// Each operand's byte offset at the tile's first column and batch row, and the line's step 0.
  std::int64_t offset[role::count] = {};
  std::int64_t first_step = 0;
  /// The input's extents, which are short of the plan's at the edges.
  int extent[dim::count];
  /// The tile's place across the columns, along its lines, and in all other dimensions.
  std::uint32_t strip;
  std::uint32_t index;
  std::uint32_t slab;

  UPSWEEP_DEVICE Tile(const Tiling& tiling, std::uint32_t ticket) {
    strip = tiling.dims[dim::column].tiles.split(ticket);
    index = tiling.dims[dim::step].tiles.split(ticket);
    slab = ticket;
    extent[dim::column] = enter(tiling.dims[dim::column], strip);
    extent[dim::batch] =
        enter(tiling.dims[dim::batch], tiling.dims[dim::batch].tiles.split(ticket));
#pragma unroll 1
    for (int d = 0; d < tiling.outer_count; ++d) {
      enter(tiling.outer[d], tiling.outer[d].tiles.split(ticket));
    }
    move_to(tiling, std::int64_t{index} * tiling.passes * tiling.dims[dim::step].extent);
  }

  UPSWEEP_DEVICE void move_to(const Tiling& tiling, std::int64_t step) {
    first_step = step;
    extent[dim::step] = clip(tiling.dims[dim::step], step);
  }

  [[nodiscard]] UPSWEEP_DEVICE bool is_last(const Tiling& tiling) const {
    return index + 1 == tiling.dims[dim::step].tiles.value;
  }

  /// The byte offset of a line's step 0, or of its first segment, in global memory.
  [[nodiscard]] UPSWEEP_DEVICE std::int64_t line_offset(const Tiling& tiling, int operand,
                                                        std::uint32_t column,
                                                        std::uint32_t row) const {
    return offset[operand] + column * tiling.dims[dim::column].stride[operand] +
           row * tiling.dims[dim::batch].stride[operand];
  }

 private:
  static UPSWEEP_DEVICE int clip(const TiledDim& tiled, std::int64_t first) {
    return static_cast<int>(min(tiled.size - first, std::int64_t{tiled.extent}));
  }

  UPSWEEP_DEVICE int enter(const TiledDim& tiled, std::uint32_t tile) {
    if (tile == 0) return tiled.extent;
    const std::int64_t first = std::uint64_t{tile} * static_cast<std::uint32_t>(tiled.extent);
#pragma unroll
    for (int operand = 0; operand < role::count; ++operand) {
      offset[operand] += first * tiled.stride[operand];
    }
    return clip(tiled, first);
  }
};

/// One operand's part of a tile, with elements of type T.
template <class T>
class Window {
 public:
  /// The offset in shared memory of the tile's first element.
  int origin;

  UPSWEEP_DEVICE Window(const Tiling& tiling, const Tile& tile, int operand, int input_origin = 0)
      : staging_(tiling.staging[operand]) {
    const bool has_total = operand == role::output && tiling.include_total && tile.is_last(tiling);
    const int extent[] = {tile.extent[0], tile.extent[1] + (has_total ? 1 : 0), tile.extent[2]};
    footprint_ = staging_.full;
    if (extent[0] != tiling.dims[0].extent || extent[1] != tiling.dims[1].extent ||
        extent[2] != tiling.dims[2].extent) {
      footprint_ = staging_.footprint(tiling.dims, operand, extent);
    }
    global_ = tiling.operands[operand].data + tile.offset[operand] +
              tile.first_step * tiling.dims[dim::step].stride[operand] + footprint_.global_shift;
    if (staging_.over_input) {
      shared_ = input_origin + footprint_.shared_shift;
    } else {
      shared_ = staging_.base + (staging_.transfer == Transfer::elements ? 0 : skew(global_));
    }
    origin = shared_ - footprint_.shared_shift;
  }

  /// Starts the copy to shared memory. `await_loads` finishes it.
  UPSWEEP_DEVICE void start_load(Barrier& barrier, std::uint64_t policy) const {
    if (footprint_.count[0] == 0) return;
    if (staging_.transfer == Transfer::pieces) {
      return for_each_piece([&](char* global, int shared) {
        start_piece_load(shared, global, piece_bytes(), staging_.bounds, barrier, policy);
      });
    }
    if (staging_.transfer == Transfer::elements) return load_elements();
    // Chunks are read whole, unless they reach beyond the array.
    for_each_chunk([&](char* global, int shared, int begin, int end) {
      if (end - begin == chunk_bytes ||
          (global >= staging_.bounds.begin && global + chunk_bytes <= staging_.bounds.end)) {
        return start_chunk_load(shared_at(shared), global);
      }
#pragma unroll 1
      for (int at = begin; at < end; ++at) *shared_at(shared + at) = global[at];
    });
  }

  /// Copies to global memory, once every thread has written its part.
  UPSWEEP_DEVICE void store() const {
    const bool congruent =
        (skew(global_) - shared_ | staging_.level_stride[1] - staging_.level_pitch[1] |
         staging_.level_stride[2] - staging_.level_pitch[2]) %
            chunk_bytes ==
        0;
    if (has_bulk_copy && staging_.transfer == Transfer::pieces && congruent) {
      prepare_piece_store();
      __syncthreads();
      for_each_piece(
          [&](char* global, int shared) { start_piece_store(global, shared, piece_bytes()); });
      return await_piece_store();
    }
    __syncthreads();
    if (staging_.transfer != Transfer::elements) return for_each_chunk(store_chunk);
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += tile_threads) {
      const Element element = find_element(unit);
      if (element.inside) *element.global = *element.shared;
    }
  }

 private:
  struct Piece {
    char* global;
    int shared;
    int unit;
    bool inside;
  };

  struct Element {
    T* global;
    T* shared;
    bool inside;
  };

  [[nodiscard]] UPSWEEP_DEVICE int piece_bytes() const {
    return footprint_.count[0] * static_cast<int>(sizeof(T));
  }

  [[nodiscard]] UPSWEEP_DEVICE Piece find_piece(std::uint32_t index) const {
    const int unit = staging_.piece_units.split(index);
    const std::uint32_t middle = staging_.middle.split(index);
    return {global_ + middle * staging_.level_stride[1] + index * staging_.level_stride[2],
            shared_ + static_cast<int>(middle) * staging_.level_pitch[1] +
                static_cast<int>(index) * staging_.level_pitch[2],
            unit, middle < footprint_.count[1] && index < footprint_.count[2]};
  }

  [[nodiscard]] UPSWEEP_DEVICE Element find_element(std::uint32_t index) const {
    const Piece piece = find_piece(index);
    return {reinterpret_cast<T*>(piece.global + piece.unit * staging_.level_stride[0]),
            shared_at<T>(piece.shared + piece.unit * staging_.level_pitch[0]),
            piece.inside && piece.unit < footprint_.count[0]};
  }

  /// Deals the pieces out to the warps.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_piece(Visit visit) const {
#pragma unroll 1
    for (std::uint32_t unit = threadIdx.x / warp_size * staging_.piece_units.value;
         unit < staging_.units; unit += tile_threads / warp_size * staging_.piece_units.value) {
      const Piece piece = find_piece(unit);
      if (piece.inside) visit(piece.global, piece.shared);
    }
  }

  /// Visits each aligned chunk of global memory with the range of its bytes that is the tile's.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_chunk(Visit visit) const {
    if (staging_.regular) {
      // A thread keeps its place in the piece, and steps from piece to piece.
      std::uint32_t piece = threadIdx.x;
      const int at = staging_.piece_units.split(piece) * chunk_bytes;
      const int pieces = staging_.piece_units.divide(tile_threads);
      const int end = min(piece_bytes() - at, chunk_bytes);
      if (piece >= pieces || end <= 0) return;
      char* global = global_ + piece * staging_.level_stride[1] + at;
      int shared = shared_ + piece * staging_.level_pitch[1] + at;
      const std::int64_t stride = pieces * staging_.level_stride[1];
      const int pitch = pieces * staging_.level_pitch[1];
      const auto next = [&](int bytes) {
        visit(global, shared, 0, bytes);
        global += stride;
        shared += pitch;
        piece += pieces;
      };
#pragma unroll 1
      while (end == chunk_bytes && piece + 3 * pieces < footprint_.count[1]) {
#pragma unroll
        for (int i = 0; i < 4; ++i) next(chunk_bytes);
      }
#pragma unroll 1
      while (piece < footprint_.count[1]) next(end);
      return;
    }
#pragma unroll 1
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += tile_threads) {
      const Piece piece = find_piece(unit);
      const int at = piece.unit * chunk_bytes - skew(piece.global);
      if (piece.inside && at < piece_bytes()) {
        visit(piece.global + at, piece.shared + at, max(-at, 0),
              min(piece_bytes() - at, chunk_bytes));
      }
    }
  }

  UPSWEEP_DEVICE void load_elements() const {
    constexpr int in_flight = sizeof(T) <= 8 ? 4 : 1;
#pragma unroll 1
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units;
         unit += in_flight * tile_threads) {
      Element elements[in_flight];
      T values[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        elements[i] = find_element(unit + i * tile_threads);
        if (elements[i].inside) values[i] = *elements[i].global;
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (elements[i].inside) *elements[i].shared = values[i];
      }
    }
  }

  /// An output that lies over the input has the input's alignment, which need not be its own.
  static UPSWEEP_DEVICE void store_chunk(char* global, int shared, int begin, int end) {
    if (end - begin < chunk_bytes) {
      struct alignas(alignof(T)) Part {
        char bytes[alignof(T)];
      };
#pragma unroll 1
      for (int at = begin; at < end; at += sizeof(Part)) {
        *reinterpret_cast<Part*>(global + at) = *shared_at<Part>(shared + at);
      }
    } else if (shared % chunk_bytes == 0) {
      *reinterpret_cast<uint4*>(global) = *shared_at<uint4>(shared);
    } else {
      const auto* words = shared_at<std::uint32_t>(shared & ~3);
      const auto word = [&](int i) {
        return alignof(T) >= 4 ? words[i] : __funnelshift_r(words[i], words[i + 1], shared * 8);
      };
      *reinterpret_cast<uint4*>(global) = {word(0), word(1), word(2), word(3)};
    }
  }

  const Staging& staging_;
  /// The element with the lowest global address, in both memories.
  char* global_;
  int shared_;
  Footprint footprint_;
};

/// Brings an operator's one or two inputs to shared memory.
template <class Operator>
class Inputs {
 public:
  /// Offsets in shared memory of each input's first element.
  int origin[2] = {};

  /// A barrier must follow before the first load.
  UPSWEEP_DEVICE Inputs() {
    if (threadIdx.x == 0) barrier().initialize(tile_threads / warp_size);
  }

  UPSWEEP_DEVICE void start_loads(const Tiling& tiling, const Tile& tile) {
#pragma unroll
    for (int operand = 0; operand < Operator::inputs; ++operand) {
      if (operand > 0 && tiling.operands[operand].data == nullptr) return;
      const Window<typename Operator::Input> window(tiling, tile, operand);
      origin[operand] = window.origin;
      window.start_load(barrier(), cache_policy(tiling.evict_first));
    }
  }

  UPSWEEP_DEVICE void await_loads() {
    await_chunk_loads();
    if constexpr (has_bulk_copy) {
      if (lane_index() == 0) barrier().arrive();
      if (threadIdx.x == 0) barrier().wait(parity_);
      parity_ ^= 1;
    }
    __syncthreads();
  }

  /// Reads `steps` steps of a line, from `first` on.
  [[nodiscard]] UPSWEEP_DEVICE Reader<Operator> reader(const Tiling& tiling, int column, int row,
                                                       int first, int steps) const {
    Reader<Operator> result{first, first + steps};
#pragma unroll
    for (int operand = 0; operand < Operator::inputs; ++operand) {
      result.at[operand] = origin[operand] + tiling.staging[operand].offset(column, first, row);
      result.pitch[operand] = tiling.staging[operand].pitch[dim::step];
    }
    const detail::Operand& second = tiling.operands[role::second];
    result.has_scalar = second.data == nullptr;
    result.scalar = detail::bit_cast<double>(second.scalar[0]);
    return result;
  }

 private:
  static UPSWEEP_DEVICE Barrier& barrier() {
    __shared__ Barrier instance;
    return instance;
  }

  int parity_ = 0;
};

}  // namespace upsweep::gpu
