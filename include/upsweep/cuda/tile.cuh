// Which tile a block has, and the copies between that tile and shared memory.
#pragma once

#include "upsweep/cuda/reader.cuh"
#include "upsweep/cuda/unaligned.cuh"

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

  [[nodiscard]] UPSWEEP_DEVICE bool is_last_strip(const Tiling& tiling) const {
    return strip + 1 == tiling.dims[dim::column].tiles.value;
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
    const std::int64_t first = tiled.first(tile);
#pragma unroll
    for (int operand = 0; operand < role::count; ++operand) {
      offset[operand] += first * tiled.stride[operand];
    }
    return clip(tiled, first);
  }
};

/// Aligned chunks of global memory at a fixed stride, of which bytes [begin, end) are a tile's.
struct Strand {
  char* global;
  std::int64_t stride;
  int shared;
  int pitch;
  int count;
  int begin;
  int end;

  [[nodiscard]] UPSWEEP_DEVICE const char* last() const { return global + (count - 1) * stride; }

  template <int Unrolled, class Visit>
  UPSWEEP_DEVICE void for_each(Visit visit) const {
    char* at = global;
#pragma unroll Unrolled
    for (int i = 0; i < count; ++i, at += stride) visit(at, shared + i * pitch);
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
    if (operand == role::output && tiling.dims[dim::column].overlap > 0) {
      shares_front_ = tile.strip > 0;
      shared_back_ = tile.is_last_strip(tiling) ? 0 : tiling.dims[dim::column].overlap * sizeof(T);
    }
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
    const auto whole = [&](const char* /*piece*/) { return int2{0, piece_bytes()}; };
    for_each_strand(whole, [&](const Strand& strand) {
      // Chunks are read whole, unless they reach beyond the array.
      const Bounds& array = staging_.bounds;
      const auto is_within = [&](const char* first, const char* last) {
        return first >= array.begin && last + chunk_bytes <= array.end;
      };
      const auto load = [](char* global, int shared) {
        start_chunk_load(shared_at(shared), global);
      };
      if (is_within(strand.global, strand.last())) return strand.template for_each<4>(load);
      strand.template for_each<1>([&](char* global, int shared) {
        if (is_within(global, global)) return load(global, shared);
#pragma unroll 1
        for (int at = strand.begin; at < strand.end; ++at) *shared_at(shared + at) = global[at];
      });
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
    if (staging_.transfer != Transfer::elements) return store_chunks();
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
    int middle;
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
            unit, static_cast<int>(middle),
            middle < footprint_.count[1] && index < footprint_.count[2]};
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

  /// The bytes at the start of a piece that come before its first whole sector, and where its last
  /// ends. A sector that two strips have is left to the one that has its first byte.
  [[nodiscard]] UPSWEEP_DEVICE int2 whole_sectors(const char* piece) const {
    const int begin = min(to_sector(piece), piece_bytes());
    const int reach = piece_bytes() - shared_back_ + (shared_back_ > 0 ? sector_bytes - 1 : 0);
    return {begin, begin + (max(reach - begin, 0) & -sector_bytes)};
  }

  /// Visits the strands with bytes in `range(piece)`.
  template <class Range, class Visit>
  UPSWEEP_DEVICE void for_each_strand(Range range, Visit visit) const {
    const Divisor& gap = staging_.middle;
#pragma unroll 1
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += tile_threads) {
      const Piece piece = find_piece(unit);
      const auto [begin, end] = range(piece.global);
      const int at = piece.unit * chunk_bytes - skew(piece.global);
      if (!piece.inside || max(at, begin) >= min(at + chunk_bytes, end)) continue;
      visit(Strand{piece.global + at, gap.value * staging_.level_stride[1], piece.shared + at,
                   static_cast<int>(gap.value) * staging_.level_pitch[1],
                   static_cast<int>(gap.divide(footprint_.count[1] - 1 - piece.middle)) + 1,
                   max(begin - at, 0), min(end - at, chunk_bytes)});
    }
  }

  UPSWEEP_DEVICE void store_chunks() const {
    const auto starts = reinterpret_cast<std::int64_t>(global_) | staging_.level_stride[1] |
                        staging_.level_stride[2] | piece_bytes() | shared_back_;
    const bool ragged = starts % chunk_bytes != 0 || shares_front_;
    for_each_strand(
        [&](const char* piece) {
          return ragged ? whole_sectors(piece) : int2{0, piece_bytes()};
        },
        store_strand);
    if (ragged && !shares_front_) store_edges(true);
    if (ragged && shared_back_ == 0) store_edges(false);
  }

  /// Stores what each piece has of its first or last sector. A thread takes each part, so that the
  /// sector is written by one request.
  UPSWEEP_DEVICE void store_edges(bool front) const {
    struct alignas(alignof(T)) Part {
      char bytes[alignof(T)];
    };
    constexpr int parts = sector_bytes / sizeof(Part);
    int middle = threadIdx.x / parts;
#pragma unroll 1
    for (int outer = 0; outer < footprint_.count[2]; ++outer, middle -= footprint_.count[1]) {
#pragma unroll 1
      for (; middle < footprint_.count[1]; middle += tile_threads / parts) {
        char* piece =
            global_ + middle * staging_.level_stride[1] + outer * staging_.level_stride[2];
        const int shared =
            shared_ + middle * staging_.level_pitch[1] + outer * staging_.level_pitch[2];
        const auto [begin, end] = whole_sectors(piece);
        const int at = (front ? 0 : end) + threadIdx.x % parts * sizeof(Part);
        if (at < (front ? begin : piece_bytes()))
          *reinterpret_cast<Part*>(piece + at) = *shared_at<Part>(shared + at);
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
  static UPSWEEP_DEVICE void store_strand(const Strand& strand) {
    if ((strand.shared | strand.pitch) % chunk_bytes == 0) {
      strand.template for_each<4>([](char* global, int shared) {
        *reinterpret_cast<uint4*>(global) = *shared_at<uint4>(shared);
      });
    } else {
      strand.template for_each<1>([](char* global, int shared) {
        *reinterpret_cast<uint4*>(global) = UnalignedChunk<T>(shared_at(shared));
      });
    }
  }

  const Staging& staging_;
  /// The element with the lowest global address, in both memories.
  char* global_;
  int shared_;
  Footprint footprint_;
  /// Whether the strip before has the start of each piece too, and the bytes that the next has.
  bool shares_front_ = false;
  int shared_back_ = 0;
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
