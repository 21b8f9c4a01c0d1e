// Picks and instantiates the kernels for additions and copies.
#include "cuda/backend.hpp"
#include "cuda/kernels.cuh"
#include "upsweep/cuda/map.cuh"

namespace upsweep::gpu {
namespace {

template <class T>
void run_vectors(const detail::MapProblem& problem, const Target& target) {
  const auto data = [&](int operand) {
    return reinterpret_cast<T*>(problem.operands[operand].data);
  };
  const bool repeats = problem.dims.size() > 1;
  const std::int64_t row = problem.dims[0].size;
  const std::int64_t count = repeats ? row * problem.dims[1].size : row;
  launch(repeats ? add_vectors<T, true> : add_vectors<T, false>,
         ceil_div(count, add_threads * Chunk<T>::size), add_threads, 0, target, data(role::input),
         data(role::second), data(role::output), count,
         Divisor(repeats ? row / Chunk<T>::size : 1));
}

template <class T>
void run_strided(const detail::MapProblem& problem, const Target& target) {
  for_each_part(problem, &detail::MapProblem::dims, fits_one_mapping, [&](const auto& part) {
    const Mapping mapping = plan_mapping(part);
    launch(map_elements<T>, ceil_div(mapping.threads, map_threads), map_threads, 0, target,
           mapping);
  });
}

}  // namespace

void run(const detail::MapProblem& problem, const Cuda& place) {
  const Target target(place);
  detail::visit_wrapping(problem.operands[role::output].dtype, [&]<class T>(T) {
    switch (choose_kernel(problem)) {
      case MapKernel::vectors: return run_vectors<T>(problem, target);
      case MapKernel::strided: return run_strided<T>(problem, target);
      case MapKernel::tiles:
        return launch_tiles(scan_tiles<Addition<T>, Unsegmented>, Kernel::elementwise,
                            as_scan(problem), target);
    }
  });
}

}  // namespace upsweep::gpu
