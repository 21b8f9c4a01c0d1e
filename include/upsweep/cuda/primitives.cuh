// The instructions that C++ has no words for, one named function each.
#pragma once

#include <cstdint>

#include "upsweep/cuda/tiling.hpp"
#include "upsweep/cuda/tuning.hpp"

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

UPSWEEP_DEVICE std::uint64_t cache_policy(bool evict_first) {
  std::uint64_t first = 0;
  std::uint64_t normal = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(normal));
  return evict_first ? first : normal;
}

/// Starts to copy the first `bytes` of an aligned chunk. The rest of the chunk becomes zero.
UPSWEEP_DEVICE void start_chunk_load(char* shared, const char* global, int bytes,
                                     std::uint64_t policy) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(
                   shared_address(shared)),
               "l"(global), "r"(bytes), "l"(policy)
               : "memory");
}

UPSWEEP_DEVICE void await_chunk_loads() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Orders this thread's accesses to shared memory before those of the copy engine.
UPSWEEP_DEVICE void fence_before_bulk_copy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Counts the bytes of bulk loads as they land. One thread starts the loads and waits for them.
struct BulkBarrier {
  std::uint64_t state;

  UPSWEEP_DEVICE void initialize() {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory");
    fence_before_bulk_copy();
  }

  UPSWEEP_DEVICE void start_load(char* shared, const char* global, int bytes,
                                 std::uint64_t policy) {
    asm volatile(
        "mbarrier.expect_tx.shared::cta.b64 [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
        "l"(global), "r"(bytes), "r"(shared_address(this)), "l"(policy)
        : "memory");
  }

  UPSWEEP_DEVICE void await_loads() {
    asm volatile(
        "{ .reg .b64 phase; .reg .pred done;"
        "  mbarrier.arrive.shared::cta.b64 phase, [%0];"
        "  again: mbarrier.try_wait.shared::cta.b64 done, [%0], phase;"
        "  @!done bra again; }" ::"r"(shared_address(this))
        : "memory");
  }
};

/// Returns once the shared memory has been read.
UPSWEEP_DEVICE void bulk_store(char* global, const char* shared, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
      "cp.async.bulk.commit_group;"
      "cp.async.bulk.wait_group.read 0;" ::"l"(global),
      "r"(shared_address(shared)), "r"(bytes)
      : "memory");
}

UPSWEEP_DEVICE void bulk_prefetch(const char* global, int bytes, std::uint64_t policy) {
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(global),
               "r"(bytes), "l"(policy));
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

}  // namespace upsweep::gpu
