// Picks the kernel for a scan or a reduction, and instantiates the reductions.
#include "cuda/backend.hpp"
#include "cuda/index_segments.cuh"
#include "cuda/kernels.cuh"
#include "upsweep/cuda/reduce_segments.cuh"
#include "upsweep/cuda/reduce_tiles.cuh"
#include "upsweep/cuda/sum_rows.cuh"

namespace upsweep::gpu {
namespace {

void run_sum(const detail::AxisProblem& problem, const Target& target) {
  visit_summand(problem, [&]<class In>(In) {
    using Operator = detail::Plus<In>;
    if (const Walk walk = choose_walk(problem, sizeof(In)); walk != Walk::none) {
      return run_stretches(problem, walk, target);
    }
    if (suits_row_sums(problem, sizeof(In))) {
      return for_each_launch(problem, [&](const detail::AxisProblem& part) {
        const RowSums sums = plan_row_sums(part, sizeof(In), target.chip());
        const ScratchLease lease(sums.scratch_slots, target);
        launch(sum_rows<In>, sums.blocks, sum_threads, 0, target, sums, lease.scratch());
      });
    }
    const bool segmented = problem.segments.offsets != nullptr;
    launch_tiles(segmented ? reduce_segments<Operator> : reduce_tiles<Operator>,
                 Kernel::commutative_reduction, problem, target);
  });
}

void run_linear_total(const detail::AxisProblem& problem, const Target& target) {
  const DType input = problem.operands[role::input].dtype;
  detail::visit_float_scan(input, input, [&]<class In>(In, auto /*output*/) {
    launch_tiles(reduce_tiles<detail::Recurrence<In>>, Kernel::reduction, problem, target);
  });
}

}  // namespace

void launch_index_segments(const Tiling& tiling, const Scratch& scratch, bool sums,
                           const Target& target) {
  std::int64_t lines = sums ? tiling.dims[dim::column].size * tiling.dims[dim::batch].size : 0;
  for (int d = 0; d < tiling.outer_count; ++d) lines *= tiling.outer[d].size;
  const std::int64_t blocks = ceil_div(tiling.segments.count, map_threads * offsets_in_flight);
  const std::int64_t rows = std::max<std::int64_t>(std::min(lines / warp_size, 1024 / blocks), 1);
  launch(index_segments<map_threads>, dim3(blocks, rows), map_threads, 0, target, tiling, scratch,
         lines);
}

void run(const detail::AxisProblem& problem, const Cuda& place) {
  const Target target(place);
  switch (problem.operation) {
    case detail::Operation::sum: return run_sum(problem, target);
    case detail::Operation::linear_scan: return run_linear_scan(problem, target);
    case detail::Operation::linear_total: return run_linear_total(problem, target);
    case detail::Operation::cumsum:
      return is_float(problem.operands[role::output].dtype) ? run_float_cumsum(problem, target)
                                                            : run_integer_cumsum(problem, target);
  }
}

}  // namespace upsweep::gpu
