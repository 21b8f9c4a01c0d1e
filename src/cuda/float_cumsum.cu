#include "cuda/kernels.cuh"

namespace upsweep::gpu {

void run_float_cumsum(const detail::AxisProblem& problem, const Target& target) {
  detail::visit_float_scan(problem.operands[role::input].dtype,
                           problem.operands[role::output].dtype,
                           scan_with<detail::Plus>(problem, target));
}

}  // namespace upsweep::gpu
