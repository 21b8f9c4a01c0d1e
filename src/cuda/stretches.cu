// Instantiates and queues sum_stretches.
#include "cuda/kernels.cuh"
#include "cuda/sum_stretches.cuh"
#include "cuda/walk_columns.cuh"
#include "cuda/walk_row.cuh"

namespace upsweep::gpu {

void run_stretches(const detail::AxisProblem& problem, Walk walk, const Target& target) {
  visit_summand(problem, [&]<class In>(In) {
    const auto fits = [&](const detail::AxisProblem& part) {
      return fits_one_launch(part) && pack_count(part, walk, sizeof(In)) < std::int64_t{1} << 31;
    };
    for_each_part(problem, &detail::AxisProblem::outer, fits, [&](const detail::AxisProblem& part) {
      const Stretches plan = plan_stretches(part, walk, sizeof(In));
      const ScratchLease lease(plan.scratch_slots, target);
      const auto launch_with = [&]<class Walker>(std::type_identity<Walker>) {
        launch(sum_stretches<Walker>, plan.blocks, stretch_threads,
               PartSummer<Walker>::shared_bytes, target, plan, lease.scratch());
      };
      if (walk == Walk::columns) return launch_with(std::type_identity<ColumnWalker<In>>{});
      launch_with(std::type_identity<RowWalker<In>>{});
    });
  });
}

}  // namespace upsweep::gpu
