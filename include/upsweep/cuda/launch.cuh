// Plans a problem and queues its kernels. The kernel headers themselves launch nothing.
#pragma once

#include "upsweep/cuda/plan.hpp"
#include "upsweep/cuda/plan_map.hpp"
#include "upsweep/cuda/runtime.hpp"

namespace upsweep::gpu {

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
            const Cuda& place, const std::type_identity_t<Parameters>&... arguments) {
  const auto* function = reinterpret_cast<const void*>(kernel);
  if (shared_bytes > default_shared_limit) {
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_limit),
          "raising a kernel's shared memory");
  }
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  check(cudaLaunchKernel(function, grid, threads, pointers, shared_bytes, place.stream),
        "launching a kernel");
}

/// Queues the kernel that a segmented one needs before it.
void launch_index_segments(const Tiling& tiling, const Scratch& scratch, bool sums,
                           const Cuda& place);

template <class Operator>
void launch_tiles(void (*kernel)(Tiling, Scratch, Operator), Kernel kind,
                  const detail::AxisProblem& problem, const Cuda& place, const Operator& op = {},
                  const Tuning& tuning = {}) {
  const DeviceGuard guard(place);
  const auto fits = [](const detail::AxisProblem& part) {
    return part.outer.size() <= max_outer + 1;
  };
  for_each_part(problem, &detail::AxisProblem::outer, fits, [&](const detail::AxisProblem& part) {
    const Tiling tiling = plan(part, KernelTraits::of<Operator>(kind), tuning);
    const ScratchLease lease(tiling.scratch_slots, place, guard.device());
    if (part.segments.offsets != nullptr) {
      launch_index_segments(tiling, lease.scratch(), kind != Kernel::scan, place);
    }
    launch(kernel, tiling.blocks, tiling.threads, tiling.shared_bytes, place, tiling,
           lease.scratch(), op);
  });
}

}  // namespace upsweep::gpu
