// Picks the kernel for a scan or a reduction, and instantiates the reductions.
#include "cuda/backend.hpp"
#include "cuda/index_segments.cuh"
#include "cuda/kernels.cuh"
#include "upsweep/cuda/reduce.cuh"

namespace upsweep::gpu {
namespace {

void run_sum(const detail::AxisProblem& problem, const Cuda& place) {
  detail::visit_dtype(problem.operands[role::input].dtype, [&]<class Stored>(Stored) {
    using In = std::conditional_t<std::is_same_v<Stored, std::int64_t>, std::uint64_t, Stored>;
    using Operator = detail::Plus<In>;
    const bool segmented = problem.segments.offsets != nullptr;
    launch_tiles(segmented ? reduce_segments<Operator> : reduce_tiles<Operator>,
                 Kernel::commutative_reduction, problem, place);
  });
}

void run_linear_total(const detail::AxisProblem& problem, const Cuda& place) {
  const DType input = problem.operands[role::input].dtype;
  detail::visit_float_scan(input, input, [&]<class In>(In, auto /*output*/) {
    launch_tiles(reduce_tiles<detail::Recurrence<In>>, Kernel::reduction, problem, place);
  });
}

}  // namespace

void launch_index_segments(const Tiling& tiling, const Scratch& scratch, bool sums,
                           const Cuda& place) {
  std::int64_t lines = sums ? tiling.dims[dim::column].size * tiling.dims[dim::batch].size : 0;
  for (int d = 0; d < tiling.outer_count; ++d) lines *= tiling.outer[d].size;
  const std::int64_t blocks = ceil_div(tiling.segments.count, map_threads);
  const std::int64_t rows = std::max<std::int64_t>(std::min(lines / warp_size, 1024 / blocks), 1);
  launch(index_segments<map_threads>, dim3(blocks, rows), map_threads, 0, place, tiling, scratch,
         lines);
}

void run(const detail::AxisProblem& problem, const Cuda& place) {
  switch (problem.operation) {
    case detail::Operation::sum: return run_sum(problem, place);
    case detail::Operation::linear_scan: return run_linear_scan(problem, place);
    case detail::Operation::linear_total: return run_linear_total(problem, place);
    case detail::Operation::cumsum:
      return is_float(problem.operands[role::output].dtype) ? run_float_cumsum(problem, place)
                                                            : run_integer_cumsum(problem, place);
  }
}

}  // namespace upsweep::gpu
