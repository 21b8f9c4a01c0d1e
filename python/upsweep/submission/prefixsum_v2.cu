#include "common.cuh"
#include "upsweep/cuda/scan_ring.cuh"

void run(std::uintptr_t in, std::uintptr_t /*unused*/, std::uintptr_t out, std::int64_t count) {
  using namespace upsweep::gpu;
  using Operator = upsweep::detail::Plus<float, float>;
  static const Chip chip = find_chip();
  static const cudaError_t raised = cudaFuncSetAttribute(
      scan_ring<Operator>, cudaFuncAttributeMaxDynamicSharedMemorySize, chip.shared_bytes);
  require(raised);
  const Ring ring =
      plan_ring(float_vector(in, out, count), KernelTraits::of<Operator>(Kernel::scan), chip);
  scan_ring<<<ring.blocks, ring.threads, ring.shared_bytes>>>(
      ring, next_scratch(ring.scratch_slots), Operator{});
  require(cudaGetLastError());
}
