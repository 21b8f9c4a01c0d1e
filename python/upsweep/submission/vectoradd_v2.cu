#include "common.cuh"
#include "upsweep/cuda/add.cuh"

void run(std::uintptr_t a, std::uintptr_t b, std::uintptr_t out, std::int64_t count) {
  using namespace upsweep::gpu;
  using upsweep::Float16;
  if ((a | b | out) % chunk_bytes != 0)
    throw std::invalid_argument("tensors must be aligned to 16 bytes");
  add_vectors<Float16, false><<<ceil_div(count, add_threads * Chunk<Float16>::size), add_threads>>>(
      reinterpret_cast<const Float16*>(a), reinterpret_cast<const Float16*>(b),
      reinterpret_cast<Float16*>(out), count, Divisor());
  require(cudaGetLastError());
}
