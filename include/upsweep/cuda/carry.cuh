// How totals pass from run to run within a tile, and from tile to tile within a line.
//
// Tiles publish totals, never prefixes, and each folds the ones before it in an order that only its
// index decides. So the result does not depend on timing, and no chain of waits is longer than the
// tree is deep. Every fold keeps the order of its terms.
#pragma once

#include "upsweep/cuda/posted.cuh"
#include "upsweep/cuda/run.cuh"

namespace upsweep::gpu {

/// One state for each run of the tile, in shared memory. Every thread of the block calls `scan`.
template <class Operator>
class RunStates {
 public:
  using State = typename Operator::State;

  UPSWEEP_DEVICE RunStates(const Tiling& tiling, const Operator& op, const Run& run)
      : op_(op),
        own_(shared_at<State>(tiling.states) + threadIdx.x),
        columns_(tiling.columns.value),
        index_(run.index) {}

  /// Gives each of a line's first `count` runs the fold of the states from run `floor` to itself.
  UPSWEEP_DEVICE void scan(State state, int floor, int count) const {
    constexpr int radix = sizeof(State) <= 8 ? run_scan_radix : 2;
    __syncthreads();
    *own_ = state;
    __syncthreads();
#pragma unroll 1
    for (int distance = 1; distance < count; distance *= radix) {
#pragma unroll
      for (int i = 1; i < radix; ++i) {
        const int other = index_ - i * distance;
        if (other >= floor && index_ < count) state = op_.combine((*this)[other], state);
      }
      __syncthreads();
      *own_ = state;
      __syncthreads();
    }
  }

  /// The state of a run of this thread's line.
  UPSWEEP_DEVICE State operator[](int index) const { return own_[(index - index_) * columns_]; }

 private:
  const Operator& op_;
  State* own_;
  int columns_;
  int index_;
};

/// The part of a tile's lines that came before it, back to where their open segment begins.
struct History {
  /// The tile in which that segment begins.
  std::uint32_t first_tile = 0;
  /// Whether the segment ends in this tile, so that the tile's total owes nothing to earlier ones.
  bool cut = false;
};

/// One tile's view of the tree of totals, for one thread's line.
template <class Operator>
class Carry {
 public:
  using State = typename Operator::State;

  UPSWEEP_DEVICE Carry(const Tiling& tiling, const Scratch& scratch, const Operator& op,
                       const Tile& tile, const Run& run, History history)
      : tiling_(tiling), scratch_(scratch), op_(op), tile_(tile), run_(run), history_(history) {}

  /// Brings the tile's own slots into L2, so that neither writer nor readers wait for memory.
  static UPSWEEP_DEVICE void prefetch_slots(const Tiling& tiling, const Scratch& scratch,
                                            const Tile& tile) {
    if (tiling.tree.levels == 0 || threadIdx.x >= tile.extent[dim::column] || tile.is_last(tiling))
      return;
    const Slot* first = node_slots(tiling, scratch, tile, tile.index) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < words; ++i) prefetch(first + i * tiling.dims[dim::column].size);
  }

  /// Publishes the tile's `total`, and the total of each group of tiles that this one completes.
  /// If `wanted`, returns the fold of the history, which means nothing if that is empty. Every
  /// thread calls this, and the run states are overwritten.
  UPSWEEP_DEVICE State exchange(const State& total, bool wanted) const {
    const bool publishes = !tile_.is_last(tiling_);
    State carry = op_.identity();
    bool started = false;
    bool complete = publishes;  // Whether the tile completes a node of `level`.
#pragma unroll 1
    for (int level = 0;;) {
      if (complete && run_.index == 0 && run_.inside) {
        publish(level, started && !history_.cut ? op_.combine(carry, total) : total);
      }
      // Levels are folded one by one while that completes a node, so that publishing a node never
      // waits for another of its level. The remaining levels are then folded at once.
      complete = complete && (~own_node(level) & group_mask()) == 0;
      if (level == tiling_.tree.levels || !(complete || wanted)) return carry;
      const int end = complete ? level + 1 : tiling_.tree.levels;
      State part;
      if (fold(level, end, part)) {
        carry = started ? op_.combine(part, carry) : part;
        started = true;
      }
      level = end;
    }
  }

 private:
  static constexpr int words = slots_in<State>;
  static constexpr int in_flight = words == 1 ? nodes_in_flight : 1;

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t word_stride() const {
    return tiling_.dims[dim::column].size;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t group_mask() const {
    return (1U << tiling_.tree.radix_bits) - 1;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t at_level(std::uint32_t tile, int level) const {
    return __funnelshift_rc(tile, 0, level * tiling_.tree.radix_bits);
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t own_node(int level) const {
    return at_level(tile_.index, level);
  }

  /// The nodes of the history at `level`: those before this tile's in its group.
  [[nodiscard]] UPSWEEP_DEVICE int siblings(int level) const {
    const std::uint32_t own = own_node(level);
    return min(own & group_mask(), own - at_level(history_.first_tile, level));
  }

  /// The first slot of the node `back` places before this tile's. Levels are stored one after the
  /// other, with the columns of each word side by side. Threads that have a column in common
  /// publish the same bits to the same slot.
  [[nodiscard]] UPSWEEP_DEVICE Slot* slot(int level, int back) const {
    std::uint32_t node = own_node(level) - back;
#pragma unroll 1
    for (int below = 0; below < level; ++below) {
      node += at_level(tiling_.dims[dim::step].tiles.value - 1, below);
    }
    return node_slots(tiling_, scratch_, tile_, node) + run_.column;
  }

  static UPSWEEP_DEVICE Slot* node_slots(const Tiling& tiling, const Scratch& scratch,
                                         const Tile& tile, std::uint32_t node) {
    const std::int64_t row = std::int64_t{tile.slab} * tiling.tree.nodes + node;
    const TiledDim& columns = tiling.dims[dim::column];
    return scratch.slots + tiling.tree.first_slot + row * words * columns.size +
           columns.first(tile.strip);
  }

  UPSWEEP_DEVICE void publish(int level, const State& state) const {
    Posted<State>(state, scratch_.tag).store(slot(level, 0), word_stride());
  }

  /// Waits for nodes [begin, end) of the list of siblings from `level` up, which has the nearest
  /// first, and folds them.
  UPSWEEP_DEVICE State fold_positions(int level, int begin, int end) const {
    State state = op_.identity();
    const Slot* node = nullptr;
    int level_end = 0;
    const auto find = [&](int position) {
      if (position < level_end) return node -= words * word_stride();
      int level_begin = 0;
#pragma unroll 1
      for (; position >= level_end; ++level) level_begin = level_end, level_end += siblings(level);
      return node = slot(level - 1, position - level_begin + 1);
    };
#pragma unroll 1
    for (int position = begin; position < end; position += in_flight) {
      const Slot* nodes[in_flight];
      Posted<State> seen[in_flight];
#pragma unroll
      for (int n = 0; n < in_flight; ++n) {
        if (position + n < end) seen[n] = {nodes[n] = find(position + n), word_stride()};
      }
#pragma unroll
      for (int n = 0; n < in_flight; ++n) {
        if (position + n >= end) continue;
        while (!seen[n].is_from(scratch_.tag)) seen[n] = {nodes[n], word_stride()};
        state = op_.combine(seen[n].state(), state);
      }
    }
    return state;
  }

  /// Folds the siblings of levels [level, end) into `result`, and says whether there were any.
  /// The threads of a line share the list out, the earliest nodes going to the first run's.
  UPSWEEP_DEVICE bool fold(int level, int end, State& result) const {
    int count = 0;
#pragma unroll 1
    for (int each = level; each < end; ++each) count += siblings(each);
    if (count == 0) return false;
    // A list that one trip to L2 can fetch is read by every thread, which then needs no barrier.
    const bool alone = count <= in_flight;
    const int share = alone ? count : tiling_.runs.divide(count + tiling_.runs.value - 1);
    const int last = alone ? count : count - run_.index * share;
    const State own = result = fold_positions(level, max(last - share, 0), run_.inside ? last : 0);
    if (alone) return true;
    const RunStates<Operator> states(tiling_, op_, run_);
    const int used = share == 1 ? count : tiling_.runs.value;
    states.scan(own, 0, used);
    if (run_.inside) result = states[used - 1];
    return true;
  }

  const Tiling& tiling_;
  const Scratch& scratch_;
  const Operator& op_;
  const Tile& tile_;
  const Run& run_;
  History history_;
};

}  // namespace upsweep::gpu
