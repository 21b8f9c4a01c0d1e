// The built-in operators' kernels, in groups that compile side by side.
#pragma once

#include "upsweep/cuda/launch.cuh"
#include "upsweep/cuda/plan_stretches.hpp"
#include "upsweep/detail/dispatch.hpp"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

void run_float_cumsum(const detail::AxisProblem& problem, const Target& target);
void run_integer_cumsum(const detail::AxisProblem& problem, const Target& target);
void run_linear_scan(const detail::AxisProblem& problem, const Target& target);
void run_stretches(const detail::AxisProblem& problem, Walk walk, const Target& target);

/// Calls `function(In{})` with the type that a sum reads. Sums wrap, so int64 is read as uint64.
template <class Function>
void visit_summand(const detail::AxisProblem& problem, Function function) {
  detail::visit_dtype(problem.operands[role::input].dtype, [&]<class Stored>(Stored) {
    function(std::conditional_t<std::is_same_v<Stored, std::int64_t>, std::uint64_t, Stored>{});
  });
}

/// A visitor for dispatch.hpp that scans with Operator<In, Out>.
template <template <class, class> class Operator>
auto scan_with(const detail::AxisProblem& problem, const Target& target) {
  return [&]<class In, class Out>(In, Out) {
    using Chosen = Operator<In, Out>;
    if (problem.segments.offsets == nullptr) return launch_scan<Chosen>(problem, target);
    launch_tiles(scan_tiles<Chosen, Segmented>, Kernel::scan, problem, target);
  };
}

}  // namespace upsweep::gpu
