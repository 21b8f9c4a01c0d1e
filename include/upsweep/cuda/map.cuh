// The strided elementwise kernel: additions and copies with any strides, dtypes and scalars.
#pragma once

#include "upsweep/cuda/add.cuh"
#include "upsweep/cuda/plan_map.hpp"
#include "upsweep/cuda/primitives.cuh"

namespace upsweep::gpu {

/// The neighbouring elements that one thread takes, of which [begin, end) lie within their row.
template <class T>
struct Share {
  static constexpr int width = map_width(sizeof(T));
  using Stored = Chunk<T, width>;
  using Bits = std::conditional_t<sizeof(Stored) == sizeof(uint4), uint4, uint2>;
  using Addend = detail::Addend<T>;

  std::int64_t offset[3] = {};
  int begin;
  int end;

  UPSWEEP_DEVICE Share(const Mapping& mapping, std::uint32_t thread) {
    const std::uint32_t along = mapping.dims[0].tiles.split(thread);
#pragma unroll 1
    for (int d = 1; d < mapping.rank; ++d)
      move(mapping.dims[d], mapping.dims[d].tiles.split(thread));
    const auto row = reinterpret_cast<std::uintptr_t>(mapping.operands[role::output].data) +
                     offset[role::output];
    const std::int64_t first = std::int64_t{along} * width - row % sizeof(Stored) / sizeof(T);
    move(mapping.dims[0], first);
    begin = first < 0 ? -first : 0;
    end = min(mapping.dims[0].size - first, std::int64_t{width});
  }

  /// Whether the share is one aligned vector of the operand.
  [[nodiscard]] UPSWEEP_DEVICE bool is_vector(const Mapping& mapping, int operand) const {
    const char* address = mapping.operands[operand].data + offset[operand];
    return end - begin == width && mapping.dims[0].stride[operand] == sizeof(T) &&
           reinterpret_cast<std::uintptr_t>(address) % sizeof(Stored) == 0;
  }

  /// Loads an operand that `is_vector`, and leaves it packed so that nothing waits for it yet.
  [[nodiscard]] UPSWEEP_DEVICE Bits load_vector(const Mapping& mapping, int operand) const {
    return *reinterpret_cast<const Bits*>(mapping.operands[operand].data + offset[operand]);
  }

  static UPSWEEP_DEVICE void unpack(Bits bits, Addend (&values)[width]) {
    const auto stored = detail::bit_cast<Stored>(bits);
#pragma unroll
    for (int i = 0; i < width; ++i) values[i] = detail::convert<Addend>(stored.element[i]);
  }

  UPSWEEP_DEVICE void gather(const Mapping& mapping, int operand, Addend (&values)[width]) const {
    const detail::Operand& source = mapping.operands[operand];
    const std::int64_t stride = mapping.dims[0].stride[operand];
    if (source.data == nullptr) {
      const auto real = source.scalar_as<Addend>(0);
      const auto imaginary = source.scalar_as<Addend>(1);
#pragma unroll
      for (int i = 0; i < width; ++i)
        values[i] = offset[operand] + i * stride == 0 ? real : imaginary;
      return;
    }
    detail::visit_dtype(source.dtype, [&]<class From>(From) {
      From stored[width] = {};
#pragma unroll
      for (int i = 0; i < width; ++i) {
        if (i < begin || i >= end) continue;
        stored[i] = *reinterpret_cast<const From*>(source.data + offset[operand] + i * stride);
      }
#pragma unroll
      for (int i = 0; i < width; ++i)
        values[i] = detail::convert<Addend>(detail::convert<T>(stored[i]));
    });
  }

  UPSWEEP_DEVICE void store(const Mapping& mapping, const Stored& results) const {
    char* address = mapping.operands[role::output].data + offset[role::output];
    if (is_vector(mapping, role::output)) {
      *reinterpret_cast<Bits*>(address) = detail::bit_cast<Bits>(results);
      return;
    }
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (i < begin || i >= end) continue;
      *reinterpret_cast<T*>(address + i * mapping.dims[0].stride[role::output]) =
          results.element[i];
    }
  }

 private:
  template <class Index>
  UPSWEEP_DEVICE void move(const detail::Dim& along, Index index) {
#pragma unroll
    for (int operand = 0; operand < 3; ++operand) offset[operand] += index * along.stride[operand];
  }
};

template <class T>
__global__ void __launch_bounds__(map_threads, map_blocks)
    map_elements(const __grid_constant__ Mapping mapping) {
  using Own = Share<T>;
  const std::uint32_t thread = blockIdx.x * map_threads + threadIdx.x;
  if (thread >= mapping.threads) return;
  const Own share(mapping, thread);
  const bool adds = mapping.operands[role::second].present;

  bool packed[2];
  typename Own::Bits bits[2];
#pragma unroll
  for (int operand = 0; operand < 2; ++operand) {
    packed[operand] = mapping.plain[operand] && share.is_vector(mapping, operand);
    if (packed[operand]) bits[operand] = share.load_vector(mapping, operand);
  }
  typename Own::Addend values[2][Own::width] = {};
#pragma unroll
  for (int operand = 0; operand < 2; ++operand) {
    if (!packed[operand] && (operand == 0 || adds)) share.gather(mapping, operand, values[operand]);
  }
#pragma unroll
  for (int operand = 0; operand < 2; ++operand) {
    if (packed[operand]) Own::unpack(bits[operand], values[operand]);
  }

  typename Own::Stored results;
#pragma unroll
  for (int i = 0; i < Own::width; ++i) {
    results.element[i] = adds ? detail::add_elements<T>(values[0][i], values[1][i])
                              : detail::convert<T>(values[0][i]);
  }
  share.store(mapping, results);
}

}  // namespace upsweep::gpu
