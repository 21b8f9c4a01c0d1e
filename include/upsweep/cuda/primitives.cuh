// The instructions that C++ has no words for, one named function each.
#pragma once

#include <cstdint>

#include "upsweep/cuda/tiling.hpp"
#include "upsweep/cuda/tuning.hpp"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "upsweep needs compute capability 8.0 or newer: compile with -arch=sm_80 or above"
#endif

#define UPSWEEP_DEVICE __device__ __forceinline__

namespace upsweep::gpu {

/// Whether the chip being compiled for has the bulk copy engine. The bulk functions need it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
inline constexpr bool has_bulk_copy = true;
#else
inline constexpr bool has_bulk_copy = false;
#endif

/// The block's dynamic shared memory, at a byte offset.
template <class T = char>
UPSWEEP_DEVICE T* shared_at(int offset) {
  extern __shared__ __align__(128) char upsweep_shared[];
  return reinterpret_cast<T*>(upsweep_shared + offset);
}

UPSWEEP_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The default is "unchanged": asking for "normal" costs a large sum a tenth of its speed.
UPSWEEP_DEVICE std::uint64_t cache_policy(bool evict_first) {
  std::uint64_t first = 0;
  std::uint64_t normal = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_unchanged.b64 %0, 1.0;" : "=l"(normal));
  return evict_first ? first : normal;
}

/// It takes no cache policy: given one, CUDA 13.0's assembler can emit an illegal instruction.
UPSWEEP_DEVICE void start_chunk_load(char* shared, const char* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(global)
               : "memory");
}

UPSWEEP_DEVICE void await_chunk_loads() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Orders this thread's accesses to shared memory before those of the copy engine.
UPSWEEP_DEVICE void fence_before_bulk_copy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier in shared memory that counts arrivals, and the bytes of loads as they land.
class Barrier {
 public:
  /// Other threads may use the barrier after a __syncthreads.
  UPSWEEP_DEVICE void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
    if constexpr (has_bulk_copy) asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  UPSWEEP_DEVICE void arrive() {
    asm volatile(
        "{ .reg .b64 unused; mbarrier.arrive.shared.b64 unused, [%0]; }" ::"r"(shared_address(this))
        : "memory");
  }

  /// Waits until the phase with this parity is complete.
  UPSWEEP_DEVICE void wait(int parity) {
    asm volatile(
        "{ .reg .pred done; again:"
#if __CUDA_ARCH__ >= 900
        "  mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
#else
        "  mbarrier.test_wait.parity.shared.b64 done, [%0], %1; @!done nanosleep.u32 20;"
#endif
        "  @!done bra again; }" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }

  /// Arrives, without waiting, once this thread's chunk loads have landed.
  UPSWEEP_DEVICE void arrive_after_chunk_loads() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                 : "memory");
  }

  /// Starts a bulk load, which holds the current phase open until it has landed.
  UPSWEEP_DEVICE void start_bulk_load(char* shared, const char* global, int bytes,
                                      std::uint64_t policy) {
    asm volatile(
        "mbarrier.expect_tx.shared::cta.b64 [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
        "l"(global), "r"(bytes), "r"(shared_address(this)), "l"(policy)
        : "memory");
  }

 private:
  std::uint64_t state_;
};

/// A __syncthreads among `threads` threads, in whole warps, of which a block has one such group.
UPSWEEP_DEVICE void sync_group(int threads) {
  asm volatile("barrier.sync 1, %0;" ::"r"(threads) : "memory");
}

UPSWEEP_DEVICE void start_bulk_store(char* global, const char* shared, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
      "cp.async.bulk.commit_group;" ::"l"(global),
      "r"(shared_address(shared)), "r"(bytes)
      : "memory");
}

/// Waits until this thread's bulk stores have read their shared memory.
UPSWEEP_DEVICE void await_bulk_stores() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

UPSWEEP_DEVICE void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/// Loads an aligned chunk that nothing writes during the launch, and that is wanted only once.
UPSWEEP_DEVICE uint4 load_chunk(const char* global, std::uint64_t policy) {
  uint4 chunk;
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(global), "l"(policy));
  return chunk;
}

UPSWEEP_DEVICE void bulk_prefetch(const char* global, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
}

/// A slot is written and read as one scalar 128-bit access, which unlike a vector of two words is
/// atomic. A reader that sees the tag therefore has the payload, with no fence on either side.
UPSWEEP_DEVICE void store_slot(Slot* slot, Slot value) {
  asm volatile(
      "{ .reg .b128 whole; mov.b128 whole, {%1, %2};"
      "  st.relaxed.gpu.global.b128 [%0], whole; }" ::"l"(slot),
      "l"(value.payload), "l"(value.tag)
      : "memory");
}

UPSWEEP_DEVICE Slot load_slot(const Slot* slot) {
  Slot value;
  asm volatile(
      "{ .reg .b128 whole; ld.relaxed.gpu.global.b128 whole, [%2];"
      "  mov.b128 {%0, %1}, whole; }"
      : "=l"(value.payload), "=l"(value.tag)
      : "l"(slot)
      : "memory");
  return value;
}

/// The next of a launch's `count` tickets. The last wraps the counter to zero for the next launch.
UPSWEEP_DEVICE std::uint32_t draw_ticket(const Scratch& scratch, std::uint32_t count) {
  return atomicInc(reinterpret_cast<unsigned*>(scratch.slots), count - 1);
}

/// Any slot can count arrivals, in its tag word, with no clearing: tags only rise, so raising the
/// word to this launch's tag resets it. A thread opens the count before it arrives.
UPSWEEP_DEVICE void open_count(Slot* slot, std::uint64_t tag) {
  atomicMax(reinterpret_cast<unsigned long long*>(&slot->tag), tag);
}

/// Returns the number of earlier arrivals, which must stay below tag_step.
UPSWEEP_DEVICE std::uint32_t count_arrival(Slot* slot, std::uint64_t tag) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(&slot->tag), 1) - tag;
}

}  // namespace upsweep::gpu
