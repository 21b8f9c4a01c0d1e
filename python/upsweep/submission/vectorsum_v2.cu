#include "common.cuh"
#include "upsweep/cuda/sum_rows.cuh"

void run(std::uintptr_t in, std::uintptr_t /*unused*/, std::uintptr_t out, std::int64_t count) {
  using namespace upsweep::gpu;
  static const Chip chip = find_chip();
  upsweep::detail::AxisProblem problem = float_vector(in, out, count);
  problem.operands[role::output].dtype = upsweep::DType::float32;
  const RowSums sums = plan_row_sums(problem, sizeof(float), chip);
  sum_rows<float><<<sums.blocks, sum_threads>>>(sums, next_scratch(sums.scratch_slots));
  require(cudaGetLastError());
}
