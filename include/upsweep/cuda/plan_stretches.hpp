// Plans sum_stretches, which sums wide columns and the segments of long rows. Host code.
//
// A line is a path through its steps and the ends of its segments, in order. The path is cut into
// equal stretches, so the work is even whatever the segments. As in plan_tiles.hpp, the cuts owe
// nothing to the batch, an address or the chip.
#pragma once

#include "upsweep/cuda/plan_rows.hpp"

namespace upsweep::gpu {

enum class Walk : std::uint8_t {
  none,
  /// A thread goes down a pack: a chunk's worth of neighbouring columns.
  columns,
  /// A warp goes along one line, which is a pack of its own.
  row,
};

/// A block takes `width` packs, and `depth` consecutive stretches of each: one part of their path.
struct Stretches {
  std::uint32_t blocks = 0;
  /// The packs of all batch rows, those of one, and how many blocks lie across them all.
  std::uint32_t packs = 0;
  Divisor row_packs;
  Divisor groups;
  Divisor width;
  int depth = 1;
  std::uint32_t parts = 1;
  /// Places on the whole path, which leaves out the last end, and in a stretch.
  std::int64_t path = 0;
  std::int64_t stretch = 0;
  /// A part begins up to so many steps early, if a segment begins there.
  int slack = 0;
  /// 2^search_bits threads look for each cut together.
  int search_bits = 0;
  /// Whether every pack of every step is an aligned chunk.
  bool aligned = false;
  bool evict_first = false;
  /// Whether a stretch is a whole path, so that nothing is left to join.
  bool whole = false;
  detail::Dim axis;
  detail::Dim inner;
  /// An axis with no offsets is one segment.
  detail::Segments segments;
  Bounds bounds;
  Rows rows;
  /// A set has, for each block across, a count of arrivals and then a slot for each column.
  std::int64_t set_slots = 0;
  std::int64_t scratch_slots = 0;
};

inline int pack_columns(Walk walk, int input_size) {
  return walk == Walk::columns ? chunk_bytes / input_size : 1;
}

inline bool is_ample(const detail::AxisProblem& problem, int input_size) {
  return problem.axis.size * problem.inner.size * input_size >= ample_bytes;
}

inline Walk choose_walk(const detail::AxisProblem& problem, int input_size) {
  const bool segmented = problem.segments.offsets != nullptr;
  const std::int64_t length = problem.axis.size;
  const std::int64_t row_bytes = problem.inner.size * input_size;
  const bool has_packs = problem.inner.stride[role::input] == input_size &&
                         problem.axis.stride[role::input] >= chunk_bytes &&
                         row_bytes / chunk_bytes < std::int64_t{1} << 30 &&
                         length >= pack_chunks_in_flight;
  // Tiles are faster where rows are narrow, where threads would have much to do one after the other
  // while the chip stands idle, and where small totals would be stored one by one.
  const bool ragged = row_bytes % chunk_bytes != 0;
  const bool deep = length >= std::int64_t{2} * column_walk.least_stretch;
  const bool wide = row_bytes >= (ragged ? 2 * least_pack_row_bytes
                                  : deep ? least_pack_row_bytes
                                         : least_pack_row_bytes / 2);
  const bool shifted = ragged && input_size < 4;
  const bool slight = !is_ample(problem, input_size) && (segmented || (shifted && deep));
  const bool scattered = shifted && (segmented || (input_size == 1 && !deep));
  if (has_packs && wide && !slight && !scattered) return Walk::columns;
  return segmented && problem.inner.size == 1 && length >= least_walked_row ? Walk::row
                                                                            : Walk::none;
}

inline std::int64_t pack_count(const detail::AxisProblem& problem, Walk walk, int input_size) {
  return row_count(problem) * ceil_div(problem.inner.size, pack_columns(walk, input_size));
}

/// Chooses a block's width and depth.
inline void shape_blocks(Stretches& plan, const WalkTuning& tuning, int pack, int packs_across) {
  const int walkers = stretch_threads / tuning.threads;
  // A block that has parts to join needs a thread for each column.
  const int narrowest = std::min(packs_across / tuning.threads, stretch_threads / pack);
  // Short paths leave a block's threads to more packs, of the next batch rows if need be.
  const std::uint64_t stretches = std::max<std::int64_t>(plan.path / tuning.least_stretch, 1);
  int width = std::max(static_cast<int>(walkers / std::bit_floor(stretches)), narrowest);
  if (const auto row = static_cast<int>(plan.row_packs.value);
      width == narrowest && row < 2 * width) {
    width = ceil_div(row, ceil_div(row, width));
  }
  plan.width = Divisor(width);
  plan.depth = std::min(walkers / width, most_stretch_depth);
  plan.groups = Divisor(ceil_div(plan.packs, width));
  const unsigned searchers = std::min(stretch_threads / (plan.depth + 1), warp_size);
  plan.search_bits = static_cast<int>(std::bit_width(searchers)) - 1;
}

/// Cuts the path into the parts, of at least `least` places, with which one batch row would finish
/// soonest if blocks ran in waves, and took as long to start and end as to walk the least stretch.
inline void cut_path(Stretches& plan, const WalkTuning& tuning, int least) {
  const std::int64_t wave = std::int64_t{tuned_multiprocessors} * tuning.resident_blocks;
  const std::int64_t across = ceil_div(plan.row_packs.value, plan.width.value);
  const std::int64_t depth = plan.depth;
  const std::int64_t overhead = depth * tuning.least_stretch;
  const auto time = [&](std::int64_t parts) {
    return ceil_div(parts * across, wave) * (plan.path / parts + overhead);
  };
  const std::int64_t most = plan.path / std::max<std::int64_t>(least, overhead);
  std::int64_t best = 1;
  for (int waves = 1; waves <= most_stretch_waves; ++waves) {
    const std::int64_t parts = std::min(waves * wave / across, most);
    if (parts > 1 && time(parts) < time(best)) best = parts;
  }
  plan.stretch =
      std::min<std::int64_t>(ceil_div(plan.path, best * depth * tuning.unit) * tuning.unit,
                             std::int64_t{longest_chain} * tuning.threads);
  plan.parts = checked_blocks(ceil_div(plan.path, depth * plan.stretch));
}

inline Stretches plan_stretches(const detail::AxisProblem& problem, Walk walk, int input_size) {
  const bool segmented = problem.segments.offsets != nullptr;
  const WalkTuning& tuning = walk == Walk::columns ? column_walk : row_walk;
  const int pack = pack_columns(walk, input_size);
  Stretches plan;
  plan.axis = problem.axis;
  plan.inner = problem.inner;
  plan.segments =
      segmented ? problem.segments : detail::Segments{.count = 1, .length = problem.axis.size};
  plan.path = problem.axis.size + plan.segments.count - 1;
  plan.rows = Rows(problem, 1);
  plan.bounds = Bounds(problem, role::input, input_size);
  plan.aligned =
      pieces_start_aligned(problem, role::input, problem.inner.size * input_size, chunk_bytes);
  plan.evict_first = plan.bounds.end - plan.bounds.begin <= evict_first_bytes;
  plan.row_packs = Divisor(ceil_div(problem.inner.size, pack));
  plan.packs = checked_blocks(pack_count(problem, walk, input_size));

  // A part has one set of slots, and with segments two.
  const int sets = segmented ? 2 : 1;
  const bool narrow = walk == Walk::columns && input_size == 2 && !is_ample(problem, input_size);
  shape_blocks(plan, tuning, pack, narrow ? narrow_block_packs : warp_size);
  cut_path(plan, tuning, sets * bytes_per_slot / input_size);
  plan.blocks = checked_blocks(std::int64_t{plan.parts} * plan.groups.value);
  plan.slack = segmented ? std::min(static_cast<int>(plan.stretch) - 1, tuning.slack) : 0;
  plan.whole = plan.parts == 1 && plan.depth == 1;
  plan.set_slots = plan.groups.value + std::int64_t{plan.packs} * pack;
  if (plan.parts > 1) plan.scratch_slots = 1 + plan.set_slots * plan.parts * sets;
  return plan;
}

}  // namespace upsweep::gpu
