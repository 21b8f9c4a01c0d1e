// Plans a problem and queues its kernels. The kernel headers themselves launch nothing.
#pragma once

#include "upsweep/cuda/plan_parts.hpp"
#include "upsweep/cuda/plan_rows.hpp"
#include "upsweep/cuda/runtime.hpp"
#include "upsweep/cuda/scan_ring.cuh"
#include "upsweep/cuda/scan_tiles.cuh"

namespace upsweep::gpu {

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
            const Target& target, const std::type_identity_t<Parameters>&... arguments) {
  const auto* function = reinterpret_cast<const void*>(kernel);
  if (shared_bytes > default_shared_limit) {
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               target.chip().shared_bytes),
          "raising a kernel's shared memory");
  }
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  check(cudaLaunchKernel(function, grid, threads, pointers, shared_bytes, target.place().stream),
        "launching a kernel");
}

/// Queues the kernel that a segmented one needs before it.
void launch_index_segments(const Tiling& tiling, const Scratch& scratch, bool sums,
                           const Target& target);

template <class Operator>
void launch_tiles(void (*kernel)(Tiling, Scratch, Operator), Kernel kind,
                  const detail::AxisProblem& problem, const Target& target,
                  const Operator& op = {}) {
  for_each_launch(problem, [&](const detail::AxisProblem& part) {
    const Tiling tiling = plan_tiles(part, KernelTraits::of<Operator>(kind), target.chip());
    const ScratchLease lease(tiling.scratch_slots, target);
    if (part.segments.offsets != nullptr) {
      launch_index_segments(tiling, lease.scratch(), kind != Kernel::scan, target);
    }
    launch(kernel, tiling.blocks, tile_threads, tiling.shared_bytes, target, tiling,
           lease.scratch(), op);
  });
}

/// Queues a scan without segments.
template <class Operator>
void launch_scan(const detail::AxisProblem& problem, const Target& target,
                 const Operator& op = {}) {
  if constexpr (FitsRing<Operator>) {
    constexpr KernelTraits traits = KernelTraits::of<Operator>(Kernel::scan);
    if (suits_ring(problem, traits)) {
      return for_each_launch(problem, [&](const detail::AxisProblem& part) {
        const Ring ring = plan_ring(part, traits, target.chip());
        const ScratchLease lease(ring.scratch_slots, target);
        launch(scan_ring<Operator>, ring.blocks, ring.threads, ring.shared_bytes, target, ring,
               lease.scratch(), op);
      });
    }
  }
  launch_tiles(scan_tiles<Operator, Unsegmented>, Kernel::scan, problem, target, op);
}

}  // namespace upsweep::gpu
