// The built-in operators' kernels, in groups that compile side by side.
#pragma once

#include "upsweep/cuda/launch.cuh"
#include "upsweep/cuda/scan.cuh"
#include "upsweep/detail/dispatch.hpp"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

void run_float_cumsum(const detail::AxisProblem& problem, const Cuda& place);
void run_integer_cumsum(const detail::AxisProblem& problem, const Cuda& place);
void run_linear_scan(const detail::AxisProblem& problem, const Cuda& place);

/// A visitor for dispatch.hpp that scans with Operator<In, Out>.
template <template <class, class> class Operator>
auto scan_with(const detail::AxisProblem& problem, const Cuda& place) {
  return [&]<class In, class Out>(In, Out) {
    using Chosen = Operator<In, Out>;
    const bool segmented = problem.segments.offsets != nullptr;
    launch_tiles(segmented ? scan_tiles<Chosen, Segmented> : scan_tiles<Chosen, Unsegmented>,
                 Kernel::scan, problem, place);
  };
}

}  // namespace upsweep::gpu
