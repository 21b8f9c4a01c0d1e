// Splits a problem that has too many dimensions or lines for one launch. Host code.
#pragma once

#include "upsweep/cuda/plan_tiles.hpp"

namespace upsweep::gpu {

/// Calls `run` with parts of the problem that each pass `fits`, halving its slowest dimension.
template <class Problem, class Fits, class Run>
void for_each_part(const Problem& problem, detail::DimList Problem::*dims, Fits fits, Run run) {
  if (fits(problem)) return run(problem);
  const int last = (problem.*dims).size() - 1;
  const detail::Dim whole = (problem.*dims)[last];
  for (const std::int64_t first : {std::int64_t{0}, whole.size / 2}) {
    Problem part = problem;
    (part.*dims)[last].size = first == 0 ? whole.size / 2 : whole.size - first;
    if ((part.*dims)[last].size == 1) (part.*dims).take(last);
    for (std::size_t operand = 0; operand < std::size(part.operands); ++operand) {
      if (part.operands[operand].data != nullptr)
        part.operands[operand].data += first * whole.stride[operand];
    }
    for_each_part(part, dims, fits, run);
  }
}

inline bool fits_one_launch(const detail::AxisProblem& problem) {
  return problem.outer.size() <= max_outer + 1 && row_count(problem) < std::int64_t{1} << 31;
}

/// Calls `run` with parts of the problem that one launch can cover.
template <class Run>
void for_each_launch(const detail::AxisProblem& problem, Run run) {
  for_each_part(problem, &detail::AxisProblem::outer, fits_one_launch, run);
}

}  // namespace upsweep::gpu
