// The scan of long contiguous rows: long-lived blocks, each with a ring of tiles in shared memory.
//
// A tile's carry has to wait for the slowest load before it anywhere on the chip, which takes
// several times the average. Warps with separate roles keep memory busy through that wait: tiles
// are loaded and totalled many stages ahead of the one being scanned.
#pragma once

#include "upsweep/cuda/plan_rows.hpp"
#include "upsweep/cuda/reader.cuh"
#include "upsweep/cuda/warp.cuh"

namespace upsweep::gpu {

/// The ring takes operators with one input and a state that fits one slot.
template <class Operator>
concept FitsRing = Operator::inputs == 1 && slots_in<typename Operator::State> == 1;

template <class Operator>
class RingRoles {
 public:
  using State = typename Operator::State;
  using Output = typename Operator::Output;

  /// One place in the ring, and the tile that is in it.
  struct Stage {
    Barrier vacant;   // The scanning warps have read the last tile.
    Barrier claimed;  // The members below, down to `initial`, describe the next.
    Barrier loaded;
    Barrier ready;  // Its prefixes and its carry are known.
    std::uint32_t tile;
    std::uint32_t index;  // in its row
    int steps;            // Zero tells every role that there are no more tiles.
    int input;            // The offset of its first step in shared memory.
    char* output;
    std::int64_t initial;
    State carry;
  };

  UPSWEEP_DEVICE RingRoles(const Ring& ring, const Scratch& scratch, const Operator& op,
                           Stage* stages)
      : ring_(ring), scratch_(scratch), op_(op), stages_(stages) {}

  /// The next tile for this block. Tickets go out in order, and only to blocks that are running,
  /// so no tile waits for one that has not started.
  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t draw(std::uint32_t round) const {
    if (ring_.tickets == 0) return blockIdx.x + round * gridDim.x;

    return lane_index() == 0 ? draw_ticket(scratch_, ring_.tickets) : 0;
  }

  /// Barriers are set up one at a time, so three warps share the work.
  UPSWEEP_DEVICE void initialize(int warp) const {
    if (lane_index() >= ring_.stages) return;
    Stage& stage = stages_[lane_index()];
    if (warp == 1) stage.vacant.initialize(ring_.warps * warp_size);
    if (warp == 2) stage.ready.initialize((ring_.warps + 1) * warp_size);
    if (warp == 3)
      stage.claimed.initialize(1),
          stage.loaded.initialize(has_bulk_copy ? warp_size : 2 * warp_size);
  }

  /// Fetches a first tile into L2 while the first tickets are on their way. Some block gets it.
  UPSWEEP_DEVICE void prefetch_first() const {
    if constexpr (has_bulk_copy) {
      if (ring_.tickets == 0 || lane_index() != 0) return;
      const Place place = locate(blockIdx.x);
      const int head = -skew(place.lowest) & (chunk_bytes - 1);
      const int bytes = (place.steps * input_size - head) & -chunk_bytes;
      if (bytes > 0) bulk_prefetch(place.lowest + head, bytes);
      if (ring_.rows.parts.value > 1) prefetch(slot(blockIdx.x));
    }
  }

  /// Role: claims tiles and starts their loads. `ticket` is the first draw, made before the
  /// barriers were ready.
  UPSWEEP_DEVICE void load_tiles(std::uint32_t ticket) const {
    Cursor cursor;
    for (std::uint32_t round = 1;; ++round) {
      Stage& stage = stages_[cursor.stage];
      const std::uint32_t tile = __shfl_sync(all_lanes, ticket, 0);
      if (tile >= ring_.tiles) {
        if (lane_index() == 0) stage.steps = 0, stage.claimed.arrive();
        break;
      }
      const Place place = locate(tile);
      const int shared = cursor.stage * ring_.stage_bytes + skew(place.lowest);
      start_piece_load(shared, place.lowest, place.steps * input_size, ring_.bounds, stage.loaded,
                       cache_policy(false));
      if (lane_index() == 0) {
        stage.tile = tile;
        stage.index = place.index;
        stage.steps = place.steps;
        stage.input = shared - min(ring_.input_pitch, 0) * (place.steps - 1);
        stage.output = place.output;
        stage.initial = place.initial;
        stage.claimed.arrive();
      }
      if constexpr (!has_bulk_copy) stage.loaded.arrive_after_chunk_loads();
      stage.loaded.arrive();
      if (gridDim.x == ring_.tiles) break;
      cursor.advance(ring_);

      stages_[cursor.stage].vacant.wait(cursor.parity ^ 1);
      ticket = draw(round);
    }
    if constexpr (!has_bulk_copy) await_chunk_loads();
  }

  /// Role: finds what comes before each run within its tile, and publishes the tile's total.
  UPSWEEP_DEVICE void total_tiles(int warp) const {
    const int run = warp * warp_size + lane_index();
    for_each_tile([&](Stage& stage, const Cursor& cursor) {
      stage.loaded.wait(cursor.parity);
      State own;
      with_direction([&](int direction) { own = reader(stage, run, direction).total(op_); });
      const State through = warp_scan(op_, own);
      const State before = from_lane_below(through, 1);
      prefixes(cursor)[run] = lane_index() == 0 ? op_.identity() : before;
      if (lane_index() == warp_size - 1) warp_totals(cursor)[warp] = through;
      sync_group(ring_.warps * warp_size);
      if (run == 0 && stage.index + 1 < ring_.rows.parts.value) {
        const State total = fold_warps(cursor, op_.identity(), ring_.warps);
        store_slot(slot(stage.tile), {to_word(total), scratch_.tag});
      }
      stage.ready.arrive();
    });
  }

  /// Role: folds the totals of the row's earlier tiles. The order is fixed: whole groups from the
  /// row's start, then what there is of the tile's own group. Whole groups are folded once a block.
  UPSWEEP_DEVICE void carry_tiles() const {
    std::uint32_t row_start = ~0U;
    std::uint32_t folded = 0;
    State base = op_.identity();
    for_each_tile([&](Stage& stage, const Cursor& /*cursor*/) {
      const std::uint32_t index = stage.index;
      if (row_start != stage.tile - index) {
        row_start = stage.tile - index;
        folded = 0;
        base = opening_state(op_, ring_.rows.operands[role::initial], stage.initial);
      }
      State carry = base;
      for (std::uint32_t first = folded; first < index; first += groups * group_tiles) {
        State totals[groups];
        fold_groups(slot(row_start + first), index - first, totals);
#pragma unroll
        for (int group = 0; group < groups; ++group) {
          carry = op_.combine(carry, totals[group]);
          if (first + (group + 1) * group_tiles <= index) base = carry, folded += group_tiles;
        }
      }
      if (lane_index() == 0) stage.carry = carry;
      stage.ready.arrive();
    });
  }

  /// Role: scans a warp's runs into its own output buffer, and stores that.
  UPSWEEP_DEVICE void scan_tiles(int warp) const {
    const int run = warp * warp_size + lane_index();
    const int warp_steps = warp_size * ring_.run_steps;
    const int pitch = ring_.output_pitch;
    for_each_tile([&](Stage& stage, const Cursor& cursor) {
      const int steps = min(max(stage.steps - warp * warp_steps, 0), warp_steps);
      const int to_lowest = min(pitch, 0) * (steps - 1);
      char* lowest = stage.output + warp * warp_steps * pitch + to_lowest;
      const int buffer = ring_.outputs + warp * ring_.warp_output_bytes + skew(lowest);
      int at = buffer - to_lowest + lane_index() * ring_.run_steps * pitch;
      await_piece_store();
      stage.loaded.wait(cursor.parity);
      stage.ready.wait(cursor.parity);

      State state = op_.combine(fold_warps(cursor, stage.carry, warp), prefixes(cursor)[run]);
      const bool opens = run == 0 && stage.index == 0;
      Output before =
          exclusive_value(op_, state, opens && !ring_.rows.operands[role::initial].present);
      if (opens && ring_.leads_with_initial)
        *reinterpret_cast<Output*>(stage.output - pitch) = before;
      with_direction([&](int direction) {
        reader(stage, run, direction).for_each(NoTails{}, [&](const Step<Operator>& step, bool) {
          state = step.extend(op_, state);
          const Output after = op_.finish(state);
          *shared_at<Output>(at) = TakesExclusive<Operator> && ring_.exclusive ? before : after;
          at += direction * static_cast<int>(sizeof(Output));
          before = after;
        });
      });

      prepare_piece_store();
      stage.vacant.arrive();
      __syncwarp();
      start_piece_store(lowest, buffer, steps * static_cast<int>(sizeof(Output)));
    });
    await_piece_store();
  }

 private:
  static constexpr int input_size = sizeof(typename Operator::Input);
  static constexpr int tiles_per_lane = ring_tiles_per_lane;
  static constexpr int group_tiles = warp_size * tiles_per_lane;
  /// Groups read in one trip to L2. A block's tiles are about one group apart.
  static constexpr int groups = 2;

  struct Cursor {
    int stage = 0;
    int parity = 0;

    UPSWEEP_DEVICE void advance(const Ring& ring) {
      if (++stage == ring.stages) stage = 0, parity ^= 1;
    }
  };

  struct Place {
    std::uint32_t index;
    int steps;
    const char* lowest;
    char* output;
    std::int64_t initial;
  };

  [[nodiscard]] UPSWEEP_DEVICE Place locate(std::uint32_t tile) const {
    const Rows& rows = ring_.rows;
    const std::uint32_t index = rows.parts.split(tile);
    std::int64_t offset[role::count];
    rows.locate(tile, offset);
    const int tile_steps = ring_.warps * warp_size * ring_.run_steps;
    const std::int64_t first = std::int64_t{index} * tile_steps;
    const int steps = static_cast<int>(min(rows.length - first, std::int64_t{tile_steps}));
    const std::int64_t lowest = ring_.input_pitch < 0 ? first + steps - 1 : first;
    return {index, steps,
            rows.operands[role::input].data + offset[role::input] + lowest * ring_.input_pitch,
            rows.operands[role::output].data + offset[role::output] + first * ring_.output_pitch,
            offset[role::initial]};
  }

  template <class Visit>
  UPSWEEP_DEVICE void for_each_tile(Visit visit) const {
#pragma unroll 1
    for (Cursor cursor;; cursor.advance(ring_)) {
      Stage& stage = stages_[cursor.stage];
      stage.claimed.wait(cursor.parity);
      if (stage.steps == 0) return;
      visit(stage, cursor);
      if (gridDim.x == ring_.tiles) return;
    }
  }

  /// Calls `visit` with 1 or -1 as a constant, which turns the offsets of a run into immediates.
  template <class Visit>
  UPSWEEP_DEVICE void with_direction(Visit visit) const {
    if (ring_.input_pitch > 0) return visit(1);
    visit(-1);
  }

  [[nodiscard]] UPSWEEP_DEVICE Reader<Operator> reader(const Stage& stage, int run,
                                                       int direction) const {
    const int first = run * ring_.run_steps;
    const int pitch = direction * input_size;
    return {
        first, min(first + ring_.run_steps, stage.steps), {stage.input + first * pitch}, {pitch}};
  }

  [[nodiscard]] UPSWEEP_DEVICE State* prefixes(const Cursor& cursor) const {
    return shared_at<State>(ring_.prefixes) + cursor.stage * ring_.warps * (warp_size + 1);
  }

  [[nodiscard]] UPSWEEP_DEVICE State* warp_totals(const Cursor& cursor) const {
    return prefixes(cursor) + ring_.warps * warp_size;
  }

  [[nodiscard]] UPSWEEP_DEVICE State fold_warps(const Cursor& cursor, State state,
                                                int count) const {
#pragma unroll
    for (int warp = 0; warp < ring_warps; ++warp) {
      if (warp < count) state = op_.combine(state, warp_totals(cursor)[warp]);
    }
    return state;
  }

  [[nodiscard]] UPSWEEP_DEVICE Slot* slot(std::uint32_t tile) const {
    return scratch_.slots + 1 + tile;
  }

  /// Waits for up to `count` totals from `first` on, and folds each group of them.
  UPSWEEP_DEVICE void fold_groups(const Slot* first, std::uint32_t count,
                                  State (&totals)[groups]) const {
    for (bool missing = true; missing;) {
      Slot seen[groups][tiles_per_lane];
#pragma unroll
      for (int i = 0; i < groups * tiles_per_lane; ++i) {
        const std::uint32_t tile =
            i / tiles_per_lane * group_tiles + lane_index() * tiles_per_lane + i % tiles_per_lane;
        seen[i / tiles_per_lane][i % tiles_per_lane] =
            tile < count ? load_slot(first + tile) : Slot{to_word(op_.identity()), scratch_.tag};
      }
      // Without this the compiler saves registers by testing each load before it issues the next.
      __syncwarp();
      missing = false;
#pragma unroll
      for (int group = 0; group < groups; ++group) {
        totals[group] = op_.identity();
#pragma unroll
        for (const Slot& each : seen[group]) missing = missing || each.tag != scratch_.tag;
      }
      missing = __any_sync(all_lanes, missing);
      if (missing) continue;
#pragma unroll
      for (int group = 0; group < groups; ++group) {
#pragma unroll
        for (const Slot& each : seen[group]) {
          totals[group] = op_.combine(totals[group], from_word<State>(each.payload));
        }
        totals[group] = from_lane(warp_scan(op_, totals[group]), warp_size - 1);
      }
    }
  }

  const Ring& ring_;
  const Scratch& scratch_;
  const Operator& op_;
  Stage* stages_;
};

template <FitsRing Operator>
__global__ void __maxnreg__(ring_registers)
    scan_ring(const __grid_constant__ Ring ring, const Scratch scratch, const Operator op) {
  __shared__ typename RingRoles<Operator>::Stage stages[max_stages];
  const RingRoles<Operator> roles(ring, scratch, op, stages);
  const int warp = static_cast<int>(threadIdx.x) / warp_size;
  const std::uint32_t ticket = warp == 0 ? roles.draw(0) : 0;
  roles.initialize(warp);
  __syncthreads();

  if (warp == 0) {
    roles.load_tiles(ticket);
  } else if (warp == 1) {
    roles.prefetch_first();
    roles.carry_tiles();
  } else if (warp < 2 + ring.warps) {
    roles.total_tiles(warp - 2);
  } else {
    roles.scan_tiles(warp - 2 - ring.warps);
  }
}

}  // namespace upsweep::gpu
