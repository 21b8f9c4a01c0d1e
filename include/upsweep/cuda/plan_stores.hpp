// Plans how a scan's tiles write their results. Host code.
//
// A write to part of a sector costs L2 as much as several whole ones. Where rows do not start on a
// sector, neighbouring strips or warps therefore both scan the columns at their edge, and each
// writes whole sectors. None of this changes the order of additions.
#pragma once

#include "upsweep/cuda/plan_inputs.hpp"
#include "upsweep/cuda/plan_staging.hpp"

namespace upsweep::gpu {

class StorePlanner {
 public:
  StorePlanner(const detail::AxisProblem& problem, const KernelTraits& traits)
      : problem_(problem), traits_(traits), inner_(problem.inner.size), size_(traits.output_size) {
    const std::int64_t steps = problem.axis.size + static_cast<int>(problem.include_total);
    const bool deep = steps > (traits.widens() ? short_line_steps : staged_steps);
    direct_ =
        is_contiguous() && (inner_ * size_ % sector_bytes == 0 || (inner_ > warp_size && deep));
  }

  /// Whether results go straight from registers to global memory.
  [[nodiscard]] bool is_direct() const { return direct_; }

  /// Whether results are wider than the input that they would replace in shared memory.
  [[nodiscard]] bool has_own_region() const { return traits_.widens() && !direct_; }

  /// Makes the strips or the warps of a tiling overlap where that gains.
  void spare_sectors(Tiling& tiling) {
    const int columns = tiling.dims[dim::column].extent;
    if (!traits_.writes_steps() || !splits_sectors(columns)) return;
    const bool mirrors =
        !traits_.widens() && !problem_.include_total && problem_.inner.stride[role::input] == size_;
    if (mirrors && columns == inner_) {
      direct_ = false;  // Whole rows are stored in bulk.
      return;
    }
    // Wider states leave no time to scan anything twice. In place, a neighbour would overwrite it.
    if (slots_for(traits_.state_size) > 1 || overwrites(role::input) || overwrites(role::second))
      return;

    const auto runs = static_cast<int>(tiling.runs.value);
    const int threads = runs > 1 ? tile_threads / runs : std::max(columns, tile_threads);
    if (direct_ && may_overlap_warps(size_)) {
      if (!tiling.short_lines) overlap_warps(tiling, threads / warp_size);
    } else if ((mirrors || has_own_region()) && columns < inner_ && overlap() > 0 &&
               threads > 3 * overlap() && threads * size_ < least_bulk_bytes) {
      direct_ = false;
      overlap_strips(tiling, threads - overlap(), 1);
    }
  }

 private:
  [[nodiscard]] bool is_contiguous() const { return problem_.inner.stride[role::output] == size_; }

  [[nodiscard]] bool overwrites(int operand) const {
    return problem_.operands[operand].data == problem_.operands[role::output].data;
  }

  /// The most columns by which a sector can reach past a boundary.
  [[nodiscard]] int overlap() const { return sector_bytes / size_ - 1; }

  /// Whether the edge of a strip, or of a warp's share of it, may fall within a sector.
  [[nodiscard]] bool splits_sectors(std::int64_t columns) const {
    return is_contiguous() && inner_ > warp_size &&
           !pieces_start_aligned(problem_, role::output, columns * size_, sector_bytes);
  }

  /// Makes equal strips that begin at most `most` times `unit` columns apart.
  void overlap_strips(Tiling& tiling, int most, int unit) const {
    const std::int64_t units = ceil_div(inner_ - overlap(), unit);
    const std::int64_t width = ceil_div(units, ceil_div(units, most)) * unit + overlap();
    TiledDim& columns = tiling.dims[dim::column];
    columns.extent = static_cast<int>(std::min(width, inner_));
    columns.overlap = overlap();
    tiling.columns = Divisor(columns.extent);
  }

  void overlap_warps(Tiling& tiling, int most) const {
    const int apart = warp_size - overlap();
    const int& columns = tiling.dims[dim::column].extent;
    // To make two strips of one would double the work.
    const bool halves =
        tiling.runs.value > 1 && columns == inner_ && columns > most * apart + overlap();
    if (most == 0 || halves) return;
    overlap_strips(tiling, most, apart);
    tiling.columns = Divisor(std::int64_t{ceil_div(columns - overlap(), apart)} * warp_size);
    tiling.warp_overlap = overlap();
  }

  const detail::AxisProblem& problem_;
  const KernelTraits& traits_;
  std::int64_t inner_;
  int size_;
  bool direct_ = false;
};

}  // namespace upsweep::gpu
