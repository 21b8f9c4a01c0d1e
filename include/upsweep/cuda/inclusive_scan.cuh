// The scan kernels with an operator of the caller's own. Compile with nvcc, and link upsweep.
#pragma once

#include <cstddef>
#include <type_traits>

#include "upsweep/cuda/launch.cuh"

#include "upsweep/error.hpp"

namespace upsweep {
namespace gpu {

/// Makes an operator of a binary function, which need have no identity.
template <class T, class Function>
struct CustomOperator {
  /// The bytes of a T, which need not be default-constructible.
  struct alignas(T) Bytes {
    using Word = std::conditional_t<alignof(T) >= 4, std::uint32_t, std::uint8_t>;
    Word word[sizeof(T) / sizeof(Word)];
  };

  struct State {
    Bytes value;
    bool present;
  };

  using Input = Bytes;
  using Output = Bytes;
  static constexpr int inputs = 1;

  Function function;

  UPSWEEP_DEVICE static State identity() { return {}; }

  UPSWEEP_DEVICE State append(const State& state, const Bytes& x) const {
    if (!state.present) return {x, true};
    const T result = function(__builtin_bit_cast(T, state.value), __builtin_bit_cast(T, x));
    return {__builtin_bit_cast(Bytes, result), true};
  }

  UPSWEEP_DEVICE State combine(const State& earlier, const State& later) const {
    return later.present ? append(earlier, later.value) : earlier;
  }

  UPSWEEP_DEVICE static Bytes finish(const State& state) { return state.value; }
};

}  // namespace gpu

/// Queues out[i] = in[0] op in[1] op ... op in[i] for `count` elements in device memory.
///
/// `op(earlier, later)` is a const device function that is associative; it need not be commutative.
/// It is applied in the same order on every run. `out` may be `in`, and may not otherwise overlap
/// it.
template <class T, class Function>
void inclusive_scan(const Cuda& place, const T* in, T* out, std::int64_t count, Function op) {
  static_assert(std::is_trivially_copyable_v<T>, "elements must be trivially copyable");
  static_assert(sizeof(T) <= 128 && alignof(T) <= 16,
                "elements may have at most 128 bytes, aligned to at most 16");
  if (count < 0 || count > std::int64_t{1} << 48) {
    throw std::invalid_argument("count is " + std::to_string(count) +
                                ": it must be from 0 to 2^48");
  }
  if (count == 0) return;
  if (in == nullptr || out == nullptr) throw std::invalid_argument("in and out must not be null");
  const auto from = reinterpret_cast<std::uintptr_t>(in);
  const auto to = reinterpret_cast<std::uintptr_t>(out);
  if (from != to && std::max(from, to) - std::min(from, to) < count * sizeof(T)) {
    throw std::invalid_argument("out overlaps in: it must be in itself, or apart from it");
  }
  gpu::launch_scan(detail::vector_problem(in, out, count), gpu::Target(place),
                   gpu::CustomOperator<T, Function>{op});
}

}  // namespace upsweep
