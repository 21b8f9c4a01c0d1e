// Plans the two kernels for contiguous rows, of which a vector is one. Host code.
//
// As in plan_tiles.hpp, whatever fixes the order of additions is chosen from the row's length and
// the element sizes alone. The chip and the batch decide only how many blocks and stages there are.
#pragma once

#include "upsweep/cuda/plan_tiles.hpp"

namespace upsweep::gpu {

/// The rows of a problem, each cut into `parts`.
struct Rows {
  Divisor parts;
  int rank = 0;
  std::int64_t length = 0;
  detail::Operand operands[role::count];
  TiledDim dims[max_outer + 1];

  Rows() = default;
  Rows(const detail::AxisProblem& problem, std::int64_t part_count)
      : parts(part_count), rank(problem.outer.size()), length(problem.axis.size) {
    std::copy_n(problem.operands, role::count, operands);
    for (int d = 0; d < rank; ++d) {
      static_cast<detail::Dim&>(dims[d]) = problem.outer[d];
      dims[d].tiles = Divisor(dims[d].size);
    }
  }

  /// Each operand's byte offset at the start of a row.
  UPSWEEP_INLINE void locate(std::uint32_t row, std::int64_t (&offset)[role::count]) const {
    for (std::int64_t& each : offset) each = 0;
    UPSWEEP_ROLLED
    for (int d = 0; d < rank; ++d) {
      const std::uint32_t index = dims[d].tiles.split(row);
      for (int operand = 0; operand < role::count; ++operand) {
        offset[operand] += index * dims[d].stride[operand];
      }
    }
  }
};

/// Whether the problem is of contiguous, unsegmented rows of at least `least_bytes`.
inline bool has_rows(const detail::AxisProblem& problem, int input_size, int least_bytes) {
  return problem.inner.size == 1 && problem.segments.offsets == nullptr &&
         std::abs(problem.axis.stride[role::input]) == input_size &&
         problem.axis.size * input_size >= least_bytes;
}

/// The plan of scan_ring.
struct Ring {
  std::uint32_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
  std::uint32_t tiles = 0;
  /// How many tickets the blocks draw between them. Zero if each knows its tiles in advance.
  std::uint32_t tickets = 0;
  /// Warps that total a tile. As many more scan it.
  int warps = 0;
  int run_steps = 0;
  int stages = 0;

  /// Shared memory holds the stages, then each scanning warp's output, then the runs' prefixes.
  int stage_bytes = 0;
  int warp_output_bytes = 0;
  int outputs = 0;
  int prefixes = 0;
  bool exclusive = false;
  /// The output has the starting value in the step before its first.
  bool leads_with_initial = false;
  /// Bytes from step to step: an element's size, negated in reverse.
  int input_pitch = 0;
  int output_pitch = 0;
  Bounds bounds;
  Rows rows;
  std::int64_t scratch_slots = 0;
};

inline bool suits_ring(const detail::AxisProblem& problem, const KernelTraits& traits) {
  const int least = ring_row_bytes / (traits.input_size + traits.output_size);
  return has_rows(problem, traits.input_size, least * traits.input_size) &&
         problem.axis.stride[role::output] ==
             problem.axis.stride[role::input] / traits.input_size * traits.output_size;
}

inline Ring plan_ring(const detail::AxisProblem& problem, const KernelTraits& traits,
                      const Chip& chip) {
  Ring ring;
  // Runs of an odd number of words start in different banks.
  const int unit = std::max(bank_bytes / (traits.input_size & -traits.input_size), 1);
  const int step_bytes = traits.input_size + traits.output_size;
  const std::int64_t length = problem.axis.size;
  // Runs are stretched where that fits a row into one tile, or into one tile for each block.
  const auto tiles_at = [&](int run_bytes) {
    return ceil_div(length, ring_warps * warp_size * (run_bytes / step_bytes));
  };
  const std::int64_t fewest = tiles_at(ring_longest_run_bytes);
  const bool stretched = fewest == 1 || (fewest <= tuned_multiprocessors &&
                                         tiles_at(ring_run_bytes) > tuned_multiprocessors);
  const int longest_run = (stretched ? ring_longest_run_bytes : ring_run_bytes) / step_bytes;
  const std::int64_t parts = ceil_div(length, ring_warps * warp_size * longest_run);
  const auto part = static_cast<int>(ceil_div(length, parts));
  ring.warps = ceil_div(part, warp_size * longest_run);
  ring.run_steps = round_up_odd(ceil_div(part, ring.warps * warp_size), unit);
  ring.threads = (2 * ring.warps + 2) * warp_size;
  const int warp_steps = warp_size * ring.run_steps;
  const std::int64_t tiles_in_row = ceil_div(length, ring.warps * warp_steps);
  ring.tiles = checked_blocks(tiles_in_row * row_count(problem));
  ring.rows = Rows(problem, tiles_in_row);
  ring.bounds = Bounds(problem, role::input, traits.input_size);

  ring.input_pitch = static_cast<int>(problem.axis.stride[role::input]);
  ring.output_pitch = static_cast<int>(problem.axis.stride[role::output]);
  ring.leads_with_initial = problem.include_total;
  ring.exclusive = problem.exclusive && !problem.include_total;
  if (problem.include_total) ring.rows.operands[role::output].data += ring.output_pitch;

  // Narrow tiles share a multiprocessor between several rings.
  const int rings = std::min(ring_warps_per_multiprocessor / ring.warps,
                             multiprocessor_registers / (ring_registers * ring.threads));
  ring.stage_bytes =
      round_up(ring.warps * warp_steps * traits.input_size + chunk_bytes, all_banks_bytes);
  ring.warp_output_bytes = round_up(warp_steps * traits.output_size + chunk_bytes, all_banks_bytes);
  const int output_bytes = ring.warps * ring.warp_output_bytes;
  const int prefix_bytes = ring.warps * (warp_size + 1) * traits.state_size;
  const int room = (std::min(chip.shared_bytes, ring_bytes) + block_overhead_bytes) / rings -
                   block_overhead_bytes - output_bytes;
  const auto resident = static_cast<std::uint32_t>(rings * chip.multiprocessors);
  const bool one_each = ring.tiles <= resident;
  ring.blocks = std::min(ring.tiles, resident);
  ring.stages = one_each ? 1 : std::clamp(room / (ring.stage_bytes + prefix_bytes), 1, max_stages);
  ring.outputs = ring.stages * ring.stage_bytes;
  ring.prefixes = ring.outputs + output_bytes;
  ring.shared_bytes = ring.prefixes + ring.stages * prefix_bytes;
  if (tiles_in_row > 1 || (!one_each && part * step_bytes >= ring_ticket_bytes)) {
    // A block that goes on drawing learns from one ticket too many that it is done.
    ring.tickets = ring.tiles + (one_each ? 0 : ring.blocks);
    ring.scratch_slots = 1 + (tiles_in_row > 1 ? std::int64_t{ring.tiles} : 0);
  }
  return ring;
}

/// The plan of sum_rows.
struct RowSums {
  std::uint32_t blocks = 0;
  /// A row is summed in this many parts, which `rows.parts` blocks share.
  int parts = 1;
  /// A part of a row has 2^lane_bits threads.
  int lane_bits = 0;
  std::uint32_t count = 0;
  bool evict_first = false;
  /// The chunks of a row that are read whole. Its remaining elements are read one by one.
  std::int64_t chunks = 0;
  Rows rows;
  std::int64_t scratch_slots = 0;
};

inline bool suits_row_sums(const detail::AxisProblem& problem, int input_size) {
  // Rows that cannot all start on a word are read sooner through shared memory, unless they are
  // long.
  const bool in_words = problem.axis.size * input_size % bank_bytes == 0;
  return has_rows(problem, input_size, in_words ? sum_row_bytes : sum_ragged_row_bytes) &&
         problem.axis.stride[role::input] > 0;
}

inline RowSums plan_row_sums(const detail::AxisProblem& problem, int input_size, const Chip& chip) {
  RowSums sums;
  // An unaligned chunk is read as the words round it, so a row's last word is left to the tail.
  const std::int64_t bytes = problem.axis.size * input_size;
  sums.chunks = (bytes - std::max(bank_bytes - input_size, 0)) / chunk_bytes;
  const std::int64_t lanes = ceil_div(sums.chunks, sum_chunks_in_flight);
  sums.lane_bits = static_cast<int>(
      std::bit_width<std::uint64_t>(std::clamp<std::int64_t>(lanes, warp_size, sum_threads) - 1));
  const std::int64_t slices = ceil_div(lanes, sum_threads);
  // Every part makes the same number of rounds.
  const std::int64_t parts =
      slices <= sum_whole_slices ? 1 : ceil_div(slices, ceil_div(slices, sum_most_parts));
  sums.parts = static_cast<int>(parts);
  sums.count = checked_blocks(row_count(problem));
  // Where rows are many, a block takes several parts of one, and reports in once for them all.
  const std::int64_t blocks_in_row = std::min(
      parts,
      ceil_div<std::int64_t>(sum_blocks_per_multiprocessor * chip.multiprocessors, sums.count));
  sums.rows = Rows(problem, ceil_div(parts, ceil_div(parts, blocks_in_row)));
  sums.blocks = checked_blocks(
      ceil_div(std::int64_t{sums.count} * sums.rows.parts.value, sum_threads >> sums.lane_bits));
  sums.evict_first = bytes * sums.count <= evict_first_bytes;
  if (parts > 1) sums.scratch_slots = 1 + sums.count * (parts + 1);
  return sums;
}

}  // namespace upsweep::gpu
