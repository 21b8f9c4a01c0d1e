// Which tile a block has, and the copies between that tile and shared memory.
#pragma once

#include "upsweep/cuda/primitives.cuh"

namespace upsweep::gpu {

/// The index of the block's tile. Where tiles wait for earlier ones, they are handed out in the
/// order that blocks start, so a block only ever waits for one that is running or done.
UPSWEEP_DEVICE std::uint32_t claim_tile(const Tiling& tiling, const Scratch& scratch) {
  if (tiling.tree.levels == 0) return blockIdx.x;
  __shared__ std::uint32_t ticket;
  if (threadIdx.x == 0) {
    // The last ticket wraps the counter to zero for the next launch.
    ticket = atomicInc(reinterpret_cast<unsigned*>(scratch.slots), gridDim.x - 1);
  }
  if constexpr (has_bulk_copy) {
    // Some block is about to want this stretch, whichever ticket this one draws.
    const Prefetch& prefetch = tiling.prefetch;
    const std::uint32_t index = blockIdx.x + prefetch.ahead;
    if (threadIdx.x == warp_size && index < prefetch.count) {
      const std::int64_t place = prefetch.backwards ? prefetch.count - 1 - index : index;
      bulk_prefetch(prefetch.begin + place * prefetch.bytes, prefetch.bytes,
                    cache_policy(tiling.evict_first));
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
  /// The tile's place along its lines, and which set of lines those are.
  std::uint32_t index;
  std::uint32_t lines;

  UPSWEEP_DEVICE Tile(const Tiling& tiling, std::uint32_t ticket) {
    const std::uint32_t strip = tiling.dims[dim::column].tiles.split(ticket);
    index = tiling.dims[dim::step].tiles.split(ticket);
    lines = ticket * tiling.dims[dim::column].tiles.value + strip;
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

 private:
  static UPSWEEP_DEVICE int clip(const TiledDim& tiled, std::int64_t first) {
    return static_cast<int>(min(tiled.size - first, std::int64_t{tiled.extent}));
  }

  UPSWEEP_DEVICE int enter(const TiledDim& tiled, std::uint32_t tile) {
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
    global_ = tiling.operands[operand].data + tile.offset[operand] +
              tile.first_step * tiling.dims[dim::step].stride[operand];
    const bool has_total = operand == role::output && tiling.include_total && tile.is_last(tiling);
    int to_lowest = 0;
#pragma unroll
    for (int d = 0; d < dim::count; ++d) {
      const int extent = tile.extent[d] + (d == dim::step && has_total ? 1 : 0);
      const std::int64_t stride = tiling.dims[d].stride[operand];
      if (stride < 0) {
        global_ += (extent - 1) * stride;
        to_lowest += (extent - 1) * staging_.pitch[d];
      }
#pragma unroll
      for (int level = 0; level < 3; ++level) {
        if (staging_.level[d] == level) count_[level] *= extent;
      }
      if (extent == 0) count_[0] = 0;
    }
    if (staging_.over_input) {
      shared_ = input_origin + to_lowest;
    } else {
      shared_ = staging_.base + (staging_.transfer == Transfer::elements ? 0 : skew(global_));
    }
    origin = shared_ - to_lowest;
  }

  /// Starts the copy to shared memory. `await_loads` finishes it.
  UPSWEEP_DEVICE void start_load(BulkBarrier& barrier, std::uint64_t policy) const {
    if (count_[0] == 0) return;
    if constexpr (has_bulk_copy) {
      if (staging_.transfer == Transfer::bulk) return start_bulk_load(barrier, policy);
    }
    if (staging_.transfer == Transfer::elements) return load_elements();
    // A piece's first chunk is read whole: it lies within the allocation, and the rest is unused.
    for_each_chunk([&](char* global, int shared, int /*begin*/, int end) {
      start_chunk_load(shared_at(shared), global, end, policy);
    });
  }

  /// Copies to global memory, once every thread has written its part.
  UPSWEEP_DEVICE void store() const {
    if constexpr (has_bulk_copy) {
      if (staging_.transfer == Transfer::bulk && skew(global_) == shared_ % chunk_bytes) {
        return store_bulk();
      }
    }
    __syncthreads();
    if (staging_.transfer != Transfer::elements) return for_each_chunk(store_chunk);
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += blockDim.x) {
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

  static UPSWEEP_DEVICE int skew(const char* address) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % chunk_bytes);
  }

  [[nodiscard]] UPSWEEP_DEVICE int piece_bytes() const {
    return count_[0] * static_cast<int>(sizeof(T));
  }

  [[nodiscard]] UPSWEEP_DEVICE Piece find_piece(std::uint32_t index) const {
    const int unit = staging_.piece_units.split(index);
    const std::uint32_t middle = staging_.middle.split(index);
    return {global_ + middle * staging_.level_stride[1] + index * staging_.level_stride[2],
            shared_ + static_cast<int>(middle) * staging_.level_pitch[1] +
                static_cast<int>(index) * staging_.level_pitch[2],
            unit, middle < count_[1] && index < count_[2]};
  }

  [[nodiscard]] UPSWEEP_DEVICE Element find_element(std::uint32_t index) const {
    const Piece piece = find_piece(index);
    return {reinterpret_cast<T*>(piece.global + piece.unit * staging_.level_stride[0]),
            shared_at<T>(piece.shared + piece.unit * staging_.level_pitch[0]),
            piece.inside && piece.unit < count_[0]};
  }

  /// Visits each aligned chunk of global memory with the range of its bytes that is the tile's.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_chunk(Visit visit) const {
#pragma unroll 2
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += blockDim.x) {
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
    for (std::uint32_t unit = threadIdx.x; unit < staging_.units; unit += in_flight * blockDim.x) {
      Element elements[in_flight];
      T values[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        elements[i] = find_element(unit + i * blockDim.x);
        if (elements[i].inside) values[i] = *elements[i].global;
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (elements[i].inside) *elements[i].shared = values[i];
      }
    }
  }

  UPSWEEP_DEVICE void start_bulk_load(BulkBarrier& barrier, std::uint64_t policy) const {
    if (threadIdx.x != 0) return;
    const int head = skew(global_);
    const int tail = (head + piece_bytes()) % chunk_bytes;
    const int body = head + piece_bytes() - tail;
    char* shared = shared_at(shared_ - head);
    if (body > 0) barrier.start_load(shared, global_ - head, body, policy);
    if (tail > 0) start_chunk_load(shared + body, global_ - head + body, tail, policy);
  }

  /// The whole chunks go by the copy engine, and the bytes at either end by a lane each.
  UPSWEEP_DEVICE void store_bulk() const {
    fence_before_bulk_copy();
    __syncthreads();
    const int head = min((chunk_bytes - skew(global_)) % chunk_bytes, piece_bytes());
    const int body = (piece_bytes() - head) / chunk_bytes * chunk_bytes;
    const int lane = static_cast<int>(threadIdx.x);
    const int at = lane < head ? lane : lane + body;
    if (at < piece_bytes()) global_[at] = *shared_at(shared_ + at);
    if (lane == 0 && body > 0) bulk_store(global_ + head, shared_at(shared_ + head), body);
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
  /// Trips of the copy's three levels. Those of level 0 are in elements.
  int count_[3] = {1, 1, 1};
};

/// Brings an operator's one or two inputs to shared memory.
template <class Operator>
class Inputs {
 public:
  /// Offsets in shared memory of each input's first element.
  int origin[2] = {};

  UPSWEEP_DEVICE Inputs() {
    if constexpr (has_bulk_copy) {
      if (threadIdx.x == 0) barrier().initialize();
    }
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
      if (threadIdx.x == 0) barrier().await_loads();
    }
    __syncthreads();
  }

  /// Waits until every thread is done with the tile, so that the next may be loaded over it.
  UPSWEEP_DEVICE void release() {
    if constexpr (has_bulk_copy) fence_before_bulk_copy();
    __syncthreads();
  }

 private:
  static UPSWEEP_DEVICE BulkBarrier& barrier() {
    __shared__ BulkBarrier instance;
    return instance;
  }
};

}  // namespace upsweep::gpu
