// Plans a launch of the tile kernels. Host code, which needs no GPU to test.
//
// The order of additions follows from the run length, the runs in a tile, the passes and the tree.
// Those are chosen from the axis, the inner dimension and the element sizes alone: never from the
// batch, an address or the chip.
#pragma once

#include "upsweep/cuda/plan_stores.hpp"

namespace upsweep::gpu {

class Planner {
 public:
  /// The problem has at most max_outer + 1 outer dimensions.
  Planner(const detail::AxisProblem& problem, const KernelTraits& traits, const Chip& chip)
      : problem_(problem), traits_(traits), chip_(chip), stores_(problem, traits) {
    std::copy_n(problem.operands, role::count, tiling_.operands);
    tiling_.segments = problem.segments;
    tiling_.exclusive = problem.exclusive;
    tiling_.include_total = problem.include_total;

    copy_dims();
    cut_lines();
    stores_.spare_sectors(tiling_);
    choose_passes();
    fill_batch();
    count_tiles();
    plan_tree();
    plan_loads();
  }

  [[nodiscard]] const Tiling& tiling() const { return tiling_; }

 private:
  [[nodiscard]] bool segmented() const { return problem_.segments.offsets != nullptr; }
  [[nodiscard]] bool has_second() const { return problem_.operands[role::second].data != nullptr; }
  [[nodiscard]] std::int64_t steps() const {
    return problem_.axis.size + static_cast<int>(problem_.include_total);
  }
  [[nodiscard]] int state_slots() const { return slots_for(traits_.state_size); }
  int& extent(int d) { return tiling_.dims[d].extent; }

  /// Elements that fit a tile.
  [[nodiscard]] int capacity() const {
    const int bytes = traits_.input_size * (has_second() ? 2 : 1) +
                      (stores_.has_own_region() ? traits_.output_size : 0);
    return std::max(tile_bytes / bytes, tile_threads);
  }

  void copy_dims() {
    static_cast<detail::Dim&>(tiling_.dims[dim::column]) = problem_.inner;
    static_cast<detail::Dim&>(tiling_.dims[dim::step]) = problem_.axis;
    // The batch is the fastest outer dimension, unless that would leave a tile almost empty.
    const detail::DimList& outer = problem_.outer;
    int batch = 0;
    for (int d = 1; d < outer.size(); ++d) {
      const bool meagre = outer[batch].size * problem_.inner.size * steps() < capacity() / 8;
      if (meagre && outer[d].size > outer[batch].size) batch = d;
    }
    static_cast<detail::Dim&>(tiling_.dims[dim::batch]) =
        outer.empty() ? detail::unit_dim : outer[batch];
    for (int d = 0; d < outer.size(); ++d) {
      if (d != batch) static_cast<detail::Dim&>(tiling_.outer[tiling_.outer_count++]) = outer[d];
    }
  }

  /// The most columns in a strip of lines that take several runs. Slots cost the same for every
  /// column, so tiles that have less room for input stay narrow, and so tall.
  [[nodiscard]] int widest_strip() const {
    if (stores_.has_own_region()) return warp_size;
    const bool aligned = problem_.inner.size * traits_.input_size % sector_bytes == 0;
    // Whole rows are copied in bulk, however they lie.
    if (!aligned && problem_.inner.size <= tile_threads / 2 && state_slots() == 1)
      return tile_threads / 2;
    const int column_bytes = traits_.input_size * (traits_.state_size > 8 && has_second() ? 2 : 1);
    return std::clamp((aligned ? 1 : 2) * strip_bytes / column_bytes, warp_size, tile_threads / 2);
  }

  /// The width of equal strips of at most `most` columns, in whole sectors if rows are.
  [[nodiscard]] int strip_width(int most) const {
    const std::int64_t inner = problem_.inner.size;
    if (inner <= most) return static_cast<int>(inner);
    int unit = 1;
    for (const int size : {traits_.output_size, traits_.input_size}) {
      const int sector = std::max(sector_bytes / size, 1);
      if (most >= sector && inner % sector == 0) unit = sector;
    }
    const std::int64_t strips = ceil_div(inner, most / unit * unit);
    return round_up(static_cast<int>(ceil_div(inner, strips)), unit);
  }

  /// The most lanes of a warp that meet in one bank when runs are `run_steps` long.
  [[nodiscard]] int bank_conflicts(int run_steps, int columns) const {
    std::uint8_t hits[warp_size] = {};
    int worst = 0;
    for (int lane = 0, column = 0, start = 0, last = -1; lane < warp_size; ++lane) {
      const int word = (start + column) * traits_.input_size / bank_bytes;
      if (word != last) worst = std::max<int>(worst, ++hits[word % warp_size]);
      last = word;
      if (++column == columns) column = 0, start += run_steps * columns;
    }
    return worst;
  }

  /// A run length from `least` up, at which the runs of a warp start in different banks. An odd
  /// number of words does it for a power of two of columns; other widths try a few.
  [[nodiscard]] int spread_runs(int least, int columns) const {
    const int row = columns * traits_.input_size;
    if (row >= all_banks_bytes) return least;
    const int unit = std::max(bank_bytes / (row & -row), 1);
    const int first = round_up_odd(least, unit);
    if (std::has_single_bit<unsigned>(columns) || least < 16 * unit) return first;
    int best = first;
    int fewest = warp_size;
    for (int candidate = first; candidate < first + 6 * unit; candidate += 2 * unit) {
      const int conflicts = bank_conflicts(candidate, columns);
      if (conflicts < fewest) best = candidate, fewest = conflicts;
    }
    return best;
  }

  /// Chooses the columns of a tile, and cuts each line into tiles and runs.
  void cut_lines() {
    int longest_run = capacity() / tile_threads;
    int runs = 1;
    int run_steps = 0;
    if (steps() <= longest_run) {
      run_steps = static_cast<int>(steps());
      extent(dim::column) = strip_width(std::max(worth_a_block() / run_steps, tile_threads));
    } else {
      extent(dim::column) = strip_width(widest_strip());
      runs = tile_threads / extent(dim::column);
      if (traits_.widens() && problem_.inner.size > warp_size &&
          problem_.inner.size * traits_.input_size % chunk_bytes != 0) {
        // Each run is whole warps, which can then overlap. Padding takes some of the tile's room.
        runs = static_cast<int>(std::bit_floor<unsigned>(runs));
        const int row = tile_threads / runs * traits_.input_size;
        longest_run = std::min(longest_run, longest_run * row / (row + chunk_bytes));
      } else if (extent(dim::column) == problem_.inner.size) {
        const int room = stores_.has_own_region() ? widening_tile_bytes : tile_bytes;
        longest_run = capacity() * room / tile_bytes / (runs * extent(dim::column));
      }
      const std::int64_t tiles = ceil_div(steps(), runs * longest_run);
      if (tiles == 1) {
        const auto needed = static_cast<unsigned>(ceil_div(steps(), longest_run));
        runs = std::min(runs, static_cast<int>(std::bit_ceil(needed)));
        extent(dim::column) = strip_width(tile_threads / runs);
      }
      run_steps =
          spread_runs(static_cast<int>(ceil_div(steps(), tiles * runs)), extent(dim::column));
    }
    extent(dim::step) = static_cast<int>(std::min<std::int64_t>(steps(), runs * run_steps));
    tiling_.run_steps = Divisor(run_steps);
    tiling_.runs = Divisor(runs);
    tiling_.columns = Divisor(extent(dim::column));
    tiling_.short_lines =
        runs == 1 && steps() <= short_line_steps && !segmented() && traits_.state_size <= 8;
    tiling_.cooperative = runs > 1 && traits_.kernel != Kernel::elementwise;
  }

  /// Elements for a tile of whole lines: fewer than fit, if that spreads a small problem wider.
  [[nodiscard]] int worth_a_block() const {
    const std::int64_t elements = problem_.inner.size * steps() * row_count(problem_);
    const bool narrow = problem_.inner.size <= warp_size && !traits_.widens();
    const int most = narrow ? capacity() * narrow_tile_bytes / tile_bytes : capacity();
    return static_cast<int>(std::min<std::int64_t>(most, elements / fewest_tiles));
  }

  /// A reduction moves few bytes for each total it publishes, so its blocks take enough tiles to
  /// keep the slots under 2% of the data.
  void choose_passes() {
    if (traits_.kernel == Kernel::commutative_reduction && !segmented() && tiling_.cooperative) {
      tiling_.passes = ceil_div(bytes_per_slot, extent(dim::step) * traits_.input_size);
    }
  }

  /// Fills the tile with batch rows, as far as threads and shared memory go.
  void fill_batch() {
    int rows = std::max(tile_threads / tiling_.row_threads(), 1);
    if (tiling_.runs.value == 1) {
      rows = std::max(rows, worth_a_block() / (extent(dim::column) * extent(dim::step)));
    }
    if (extent(dim::step) < steps()) rows = 1;
    extent(dim::batch) =
        static_cast<int>(std::min<std::int64_t>(rows, tiling_.dims[dim::batch].size));
    lay_out(false);
    const int roomy = tile_bytes * 9 / 8;
    if (tiling_.states > roomy && extent(dim::batch) > 1) {
      extent(dim::batch) = std::max(extent(dim::batch) * tile_bytes / tiling_.states, 1);
      lay_out(false);
    }
    if (tiling_.shared_bytes > shared_limit) lay_out(true);
  }

  /// Whether each element of the output can take the place of one of the input.
  [[nodiscard]] bool can_overwrite_input() const {
    if (traits_.widens()) return false;
    for (const TiledDim& tiled : tiling_.dims) {
      if (tiled.extent > 1 && tiled.stride[role::input] == 0) return false;
    }
    // The step for the total has room only at the far end of a region.
    return !problem_.include_total ||
           (tiling_.dims[dim::batch].extent == 1 &&
            problem_.axis.stride[role::input] > std::abs(problem_.inner.stride[role::input]));
  }

  void lay_out(bool dense) {
    int end = StagingPlanner(tiling_, role::input, traits_.input_size).lay_out(0, dense);
    if (has_second()) {
      end = StagingPlanner(tiling_, role::second, traits_.input_size).lay_out(end, dense);
    }
    if (traits_.writes_steps() && !stores_.is_direct()) {
      StagingPlanner output(tiling_, role::output, traits_.output_size);
      if (can_overwrite_input()) {
        output.lay_over_input();
      } else {
        end = output.lay_out(end, dense);
      }
    }
    tiling_.states = end;
    const int state_bytes = tiling_.cooperative ? tile_threads * traits_.state_size : 0;
    tiling_.shared_bytes = tiling_.marks = end + round_up(state_bytes, chunk_bytes);
    if (!segmented()) return;
    // A window of 32 marks may begin at any step.
    tiling_.mark_words = extent(dim::step) / 32 + 2;
    tiling_.shared_bytes +=
        static_cast<int>((tiling_.runs.value + 1) * sizeof(Span)) + 2 * 4 * tiling_.mark_words;
  }

  void count_tiles() {
    std::int64_t blocks = 1;
    const auto count = [&](TiledDim& tiled, std::int64_t size, int passes) {
      const std::int64_t tiles = ceil_div(size - tiled.overlap, tiled.first(passes));
      blocks = checked_blocks(blocks * tiles);
      tiled.tiles = Divisor(tiles);
    };
    count(tiling_.dims[dim::column], problem_.inner.size, 1);
    count(tiling_.dims[dim::step], steps(), tiling_.passes);
    count(tiling_.dims[dim::batch], tiling_.dims[dim::batch].size, 1);
    for (int d = 0; d < tiling_.outer_count; ++d) count(tiling_.outer[d], tiling_.outer[d].size, 1);
    tiling_.blocks = static_cast<std::uint32_t>(blocks);
  }

  void plan_tree() {
    const std::uint32_t tiles = tiling_.dims[dim::step].tiles.value;
    Tree& tree = tiling_.tree;
    if (segmented()) tiling_.scratch_slots = tree.first_slot += tiles;
    if (tiles == 1 || !tiling_.cooperative) return;
    const unsigned runs = tiling_.runs.value;
    const unsigned radix =
        state_slots() > 1
            ? std::clamp(least_nodes_per_thread * runs, least_wide_radix, most_wide_radix)
            : std::max(std::min(most_nodes_per_thread * runs, tree_radix),
                       least_nodes_per_thread * runs);
    tree.radix_bits = static_cast<int>(std::bit_width(radix)) - 1;
    // Nothing reads the last tile's total.
    for (std::uint32_t nodes = tiles - 1; nodes > 0; nodes >>= tree.radix_bits) {
      tree.nodes += nodes;
      ++tree.levels;
    }
    const std::int64_t lines =
        tiling_.blocks / tiles / tiling_.dims[dim::column].tiles.value * problem_.inner.size;
    tiling_.scratch_slots = tree.first_slot + lines * tree.nodes * state_slots();
  }

  void plan_loads() {
    const Bounds bounds = tiling_.staging[role::input].bounds =
        Bounds(problem_, role::input, traits_.input_size);
    if (has_second())
      tiling_.staging[role::second].bounds = Bounds(problem_, role::second, traits_.input_size);
    const std::int64_t bytes =
        problem_.inner.size * problem_.axis.size * row_count(problem_) * traits_.input_size;
    tiling_.evict_first = !traits_.writes_steps() && bytes <= evict_first_bytes;

    if (!traits_.writes_steps() || tiling_.tree.levels == 0) return;

    const int resident = chip_.shared_bytes / (tiling_.shared_bytes + block_overhead_bytes);
    tiling_.multiprocessors = chip_.multiprocessors;
    tiling_.first_wave = chip_.multiprocessors * std::min(resident, tile_blocks);
    tiling_.stagger = stagger_cycles * tiling_.states / tile_bytes;

    // Blocks fetch a dense input in address order, which must be close to the order of the tiles.
    const bool backwards = problem_.axis.stride[role::input] < 0;
    const std::int64_t band = extent(dim::step) * std::abs(problem_.axis.stride[role::input]);
    if (bounds.end - bounds.begin != bytes || band > prefetch_band_bytes ||
        (backwards && !problem_.outer.empty()))
      return;
    const char* begin = bounds.begin;
    const auto skip = -reinterpret_cast<std::int64_t>(begin) & (chunk_bytes - 1);
    const auto share =
        static_cast<int>((bytes - skip) / tiling_.blocks / chunk_bytes * chunk_bytes);
    const std::int64_t first = backwards ? std::int64_t{tiling_.blocks - 1} * share : 0;
    tiling_.prefetch = {begin + skip + first, share, backwards ? -share : share};
  }

  const detail::AxisProblem& problem_;
  const KernelTraits& traits_;
  const Chip& chip_;
  StorePlanner stores_;
  Tiling tiling_;
};

inline Tiling plan_tiles(const detail::AxisProblem& problem, const KernelTraits& traits,
                         const Chip& chip) {
  return Planner(problem, traits, chip).tiling();
}

}  // namespace upsweep::gpu
