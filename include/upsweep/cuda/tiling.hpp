// The plan that the host makes and the tile kernels follow.
//
// A block takes one tile: a box of columns x steps x batch rows. It copies the tile to shared
// memory, where each thread walks one run of consecutive steps of one line. All of that geometry is
// a run-time value, so one kernel serves vectors, rows, columns and everything between.
#pragma once

#include <cstdint>

#include "upsweep/detail/problem.hpp"

#ifdef __CUDA_ARCH__
#define UPSWEEP_ROLLED _Pragma("unroll 1")
#else
#define UPSWEEP_ROLLED
#endif

namespace upsweep::gpu {

namespace role = detail::role;

/// Indices of a tile's dimensions.
namespace dim {
inline constexpr int column = 0;
inline constexpr int step = 1;
inline constexpr int batch = 2;
inline constexpr int count = 3;
}  // namespace dim

/// Bytes in the widest access to memory.
inline constexpr int chunk_bytes = 16;
/// Bytes in the least that memory reads or writes.
inline constexpr int sector_bytes = 32;

template <class T, int Count = chunk_bytes / sizeof(T)>
struct alignas(Count * sizeof(T)) Chunk {
  static constexpr int size = Count;
  T element[Count];
};

/// Dimensions that one launch covers beyond a tile's own. The host loops over any more.
inline constexpr int max_outer = 6;

/// Divides numbers below 2^31 with a multiplication and a shift.
struct Divisor {
  std::uint32_t value = 1;
  std::uint32_t magic = 0;
  std::uint32_t shift = 0;

  Divisor() = default;
  explicit Divisor(std::int64_t divisor) : value(static_cast<std::uint32_t>(divisor)) {
    if (value <= 1) return;
    shift = 32 - __builtin_clz(value - 1);
    magic = static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1);
  }

  [[nodiscard]] UPSWEEP_INLINE std::uint32_t divide(std::uint32_t number) const {
    return (static_cast<std::uint32_t>(std::uint64_t{number} * magic >> 32) + number) >> shift;
  }

  /// Returns the remainder, and leaves the quotient in `number`.
  UPSWEEP_INLINE std::uint32_t split(std::uint32_t& number) const {
    const std::uint32_t whole = number;
    number = divide(whole);
    return whole - number * value;
  }
};

/// A dimension of the problem, cut into tiles.
struct TiledDim : detail::Dim {
  int extent = 1;
  /// Places that a tile has in common with the next.
  int overlap = 0;
  Divisor tiles;

  /// The first place of a tile.
  [[nodiscard]] UPSWEEP_INLINE std::int64_t first(std::uint32_t tile) const {
    return static_cast<std::int64_t>(std::uint64_t{tile} *
                                     static_cast<std::uint32_t>(extent - overlap));
  }
};

enum class Transfer : std::uint8_t {
  none,      // The operand is not in shared memory.
  elements,  // Element by element, at any stride.
  chunks,    // Contiguous pieces, in aligned chunks.
  pieces,    // A few long contiguous pieces, each by one warp.
};

/// The stretch of memory that an array's elements lie in.
struct Bounds {
  const char* begin = nullptr;
  const char* end = nullptr;

  Bounds() = default;
  Bounds(const detail::AxisProblem& problem, int operand, int element_size)
      : begin(problem.operands[operand].data), end(begin + element_size) {
    const auto include = [&](const detail::Dim& each) {
      const std::int64_t span = (each.size - 1) * each.stride[operand];
      (span < 0 ? begin : end) += span;
    };
    include(problem.inner);
    include(problem.axis);
    for (const detail::Dim& each : problem.outer) include(each);
  }
};

/// How much of an operand a tile holds.
struct Footprint {
  /// Bytes from the tile's first element to that with the lowest global address, in each memory.
  std::int64_t global_shift = 0;
  int shared_shift = 0;
  /// Trips of the copy's three levels. Those of level 0 are in elements.
  int count[3] = {1, 1, 1};
};

/// Where an operand's tile lies in shared memory, and how it gets there or back.
///
/// A copy is three nested loops that climb through global memory. Level 0 walks along one piece,
/// which may span several dimensions; levels 1 and 2 walk from piece to piece.
struct Staging {
  static constexpr std::uint8_t broadcast = 3;

  Transfer transfer = Transfer::none;
  /// An output that takes the place of the input's tile.
  bool over_input = false;
  std::uint8_t level[dim::count] = {broadcast, broadcast, broadcast};
  /// Offset of the operand's region of shared memory.
  int base = 0;
  /// Bytes between neighbours in shared memory, along each of the tile's dimensions.
  int pitch[dim::count] = {};
  /// What threads share out in a full tile, in each of its pieces, and along level 1. A unit is an
  /// element, or a strand: the same chunk of every `middle`-th piece, which are all aligned alike.
  std::uint32_t units = 0;
  Divisor piece_units;
  Divisor middle;
  int level_pitch[3] = {};
  std::int64_t level_stride[3] = {};
  /// Those of an input.
  Bounds bounds;
  /// That of a tile which meets no edge.
  Footprint full;

  /// Bytes in shared memory from the tile's first element to another.
  [[nodiscard]] UPSWEEP_INLINE int offset(int column, int step, int row) const {
    return column * pitch[dim::column] + step * pitch[dim::step] + row * pitch[dim::batch];
  }

  [[nodiscard]] UPSWEEP_INLINE Footprint footprint(const TiledDim (&dims)[dim::count], int operand,
                                                   const int (&extent)[dim::count]) const {
    Footprint result;
    for (int d = 0; d < dim::count; ++d) {
      if (dims[d].stride[operand] < 0) {
        result.global_shift += (extent[d] - 1) * dims[d].stride[operand];
        result.shared_shift += (extent[d] - 1) * pitch[d];
      }
      for (int each = 0; each < 3; ++each) result.count[each] *= level[d] == each ? extent[d] : 1;
      if (extent[d] == 0) result.count[0] = 0;
    }
    return result;
  }
};

/// One 8-byte word of a total that a block hands to others, and the launch that wrote it. Every
/// kernel uses scratch as slots, so no payload is ever read as a tag.
struct alignas(16) Slot {
  std::uint64_t payload;
  std::uint64_t tag;
};

constexpr int slots_for(int state_bytes) { return (state_bytes + 7) / 8; }

template <class State>
inline constexpr int slots_in = slots_for(sizeof(State));

inline constexpr std::uint64_t tag_step = 4096;

/// A launch's scratch. The first slot's payload counts tickets, and is zero between launches.
struct Scratch {
  Slot* slots = nullptr;
  /// A multiple of tag_step that is above every slot's tag when the launch begins.
  std::uint64_t tag = 0;
};

/// The tree through which the tiles of a line pass their totals on. A node of level n + 1 is the
/// fold of 2^radix_bits nodes of level n, and the nodes of level 0 are the tiles.
struct Tree {
  /// Zero where tiles need nothing from each other.
  int levels = 0;
  int radix_bits = 0;
  std::uint32_t nodes = 0;
  /// Index of the first slot, after the ticket and the segment table.
  std::int64_t first_slot = 1;
};

/// A stretch of dense input to fetch into L2 for each block, while the block awaits its ticket.
struct Prefetch {
  const char* begin = nullptr;
  int bytes = 0;

  /// Bytes from one block's stretch to the next's.
  int stride = 0;
};

/// A segment, with its steps counted from a tile's first. Any before the tile are -1, and any after
/// it one more than its extent.
struct Span {
  std::uint32_t segment;
  int begin;
  int end;
};

/// Whether the kernel for results of this size can follow a plan whose warps overlap.
UPSWEEP_INLINE constexpr bool may_overlap_warps(int output_size) {
  return output_size == 4 || output_size == 8;
}

struct Tiling {
  std::uint32_t blocks = 0;

  int shared_bytes = 0;
  int outer_count = 0;
  /// After one for each multiprocessor, blocks up to `first_wave` start `stagger` cycles apart.
  std::uint32_t multiprocessors = 0;
  std::uint32_t first_wave = 0;
  std::uint32_t stagger = 0;
  bool exclusive = false;
  bool include_total = false;
  bool evict_first = false;
  /// Whether the runs of a line depend on each other.
  bool cooperative = false;
  /// Whether the tile is of whole, unsegmented lines of only a few steps.
  bool short_lines = false;
  Prefetch prefetch;
  Tree tree;

  /// A line has `runs` runs in a tile, of `run_steps` each.
  Divisor run_steps;
  Divisor runs;
  /// Threads across a tile. Each warp has `warp_overlap` columns in common with the next.
  Divisor columns;
  int warp_overlap = 0;
  /// A reduction's block takes this many tiles of a line, one after the other.
  int passes = 1;
  /// Offsets in shared memory of one state for each thread, and of the marks of segments.
  int states = 0;
  int marks = 0;
  /// Words in a mark with one bit for each step.
  int mark_words = 0;

  /// The size of the step dimension is the input's length.
  TiledDim dims[dim::count];
  detail::Operand operands[role::count];
  Staging staging[role::initial];
  detail::Segments segments;
  TiledDim outer[max_outer];

  std::int64_t scratch_slots = 0;

  /// Threads that work on one batch row.
  [[nodiscard]] int row_threads() const { return static_cast<int>(runs.value * columns.value); }
};

}  // namespace upsweep::gpu
