// The sum of two contiguous, aligned vectors: one 16-byte access to each for every thread.
#pragma once

#include "upsweep/cuda/tiling.hpp"
#include "upsweep/cuda/tuning.hpp"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class T>
__device__ __forceinline__ T add_stored(T a, T b) {
  using Addend = detail::Addend<T>;
  return detail::add_elements<T>(detail::convert<Addend>(a), detail::convert<Addend>(b));
}

/// `out` may be either input, so the loads are ordinary ones. If `Repeats`, `b` is one row of
/// `period` chunks that is added to every row of `a`.
template <class T, bool Repeats>
__global__ void __launch_bounds__(add_threads)
    add_vectors(const T* a, const T* b, T* out, const std::int64_t count, const Divisor period) {
  const std::int64_t chunk = std::int64_t{blockIdx.x} * add_threads + threadIdx.x;
  const std::int64_t first = chunk * Chunk<T>::size;
  if (first + Chunk<T>::size <= count) {
    auto row = static_cast<std::uint32_t>(chunk);
    const auto load = [](const T* vector, std::int64_t index) {
      return detail::bit_cast<Chunk<T>>(uint4(reinterpret_cast<const uint4*>(vector)[index]));
    };
    auto x = load(a, chunk);
    const auto y = load(b, Repeats ? period.split(row) : chunk);
#pragma unroll
    for (int i = 0; i < Chunk<T>::size; ++i) x.element[i] = add_stored(x.element[i], y.element[i]);
    *reinterpret_cast<uint4*>(out + first) = detail::bit_cast<uint4>(x);
  } else {
#pragma unroll 1
    for (std::int64_t i = first; i < count; ++i) out[i] = add_stored(a[i], b[i]);
  }
}

/// An operator with no memory. As a scan it adds operands that run different ways, or whose rows
/// are short, through shared memory.
template <class T>
struct Addition {
  using Input = T;
  using Second = T;
  using Output = T;
  using State = T;
  static constexpr int inputs = 2;
  static constexpr bool elementwise = true;

  __device__ static T identity() { return {}; }
  __device__ static T append(T /*state*/, T a, T b) { return add_stored(a, b); }
  __device__ static T combine(T /*earlier*/, T later) { return later; }
  __device__ static T finish(T sum) { return sum; }
};

}  // namespace upsweep::gpu
