// One vector register, and moving it to and from memory. What differs between instruction sets is
// all here and in convert.hpp.
//
// The headers of kernels/ are parts of kernels.cpp. They define nothing with external linkage and
// call only functions that are always inlined: the linker would otherwise be free to keep one
// instruction set's copy of a function for the use of all.
#pragma once

#include <utility>

#include "upsweep/detail/operators.hpp"

#ifdef __SSE2__
// GCC 12 warns about the undefined lanes of its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(__AVX512F__)
#define UPSWEEP_VECTOR_BYTES 64
#define UPSWEEP_FULL(name) _mm512_##name
#define UPSWEEP_HALF(name) _mm256_##name
#elif defined(__AVX2__)
#define UPSWEEP_VECTOR_BYTES 32
#define UPSWEEP_FULL(name) _mm256_##name
#define UPSWEEP_HALF(name) _mm_##name
#else
#define UPSWEEP_VECTOR_BYTES 16
#endif

/// For lambdas that take or capture vectors, which must stay in registers.
#define UPSWEEP_INLINE_LAMBDA __attribute__((always_inline))

namespace upsweep::cpu {
namespace {

using detail::bit_cast;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

inline constexpr int vector_bytes = UPSWEEP_VECTOR_BYTES;

template <class T>
constexpr int64_t bytes_of = sizeof(T);

/// The lanes of a full vector.
template <class T>
constexpr int width = vector_bytes / sizeof(T);

template <class T, int Bytes>
struct Register {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

/// N lanes, at the low end of a register that is never under 16 bytes.
template <class T, int N = width<T>>
using Vector = typename Register<T, (N * sizeof(T) < 16 ? 16 : N * sizeof(T))>::Type;

template <int Bytes>
using Unsigned =
    std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, uint32_t, uint64_t>>;

/// N elements as they are in memory.
template <class T, int N>
using Stored = Vector<Unsigned<sizeof(T)>, N>;

/// The register as integer intrinsics take it.
template <class V>
UPSWEEP_INLINE auto untyped(V v) {
  return reinterpret_cast<Vector<long long, sizeof(V) / 8>>(v);
}

/// Calls `function` with each of 0 to Count - 1, as a constant.
template <int Count, class Function>
UPSWEEP_INLINE void unrolled(const Function& function) {
  [&]<int... I>(std::integer_sequence<int, I...>) UPSWEEP_INLINE_LAMBDA {
    (function(std::integral_constant<int, I>{}), ...);
  }
  (std::make_integer_sequence<int, Count>{});
}

/// The vector of `Count` lanes whose lane i is lane `Source(i)` of `a` followed by `b`.
template <int Count, auto Source, class V>
UPSWEEP_INLINE auto shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) UPSWEEP_INLINE_LAMBDA {
    return __builtin_shufflevector(a, b, Source(I)...);
  }
  (std::make_integer_sequence<int, Count>{});
}

/// 0, 1, 2 and so on.
template <class T>
UPSWEEP_INLINE auto lane_numbers() {
  using Number = std::make_signed_t<Unsigned<sizeof(T)>>;
  return []<int... I>(std::integer_sequence<int, I...>) UPSWEEP_INLINE_LAMBDA {
    return Vector<Number>{I...};
  }
  (std::make_integer_sequence<int, width<T>>{});
}

template <class T, int N>
UPSWEEP_INLINE Stored<T, N> load_dense(const char* address) {
  if constexpr (N * sizeof(T) < 16) {
    uint64_t low = 0;
    memcpy(&low, address, N * sizeof(T));
    return reinterpret_cast<Stored<T, N>>(Vector<uint64_t, 2>{low, 0});
  } else {
    Stored<T, N> stored;
    memcpy(&stored, address, sizeof(stored));
    return stored;
  }
}

template <class T, int N>
UPSWEEP_INLINE void store_dense(char* address, Stored<T, N> stored, [[maybe_unused]] bool streams) {
#ifdef __SSE2__
  if constexpr (N * sizeof(T) >= 16) {
    if (streams) {
      // In pieces of 16 bytes, which is all the alignment that malloc gives.
      return unrolled<sizeof(stored) / 16>([&](auto piece) UPSWEEP_INLINE_LAMBDA {
        _mm_stream_si128(reinterpret_cast<__m128i*>(address) + piece,
                         __builtin_shufflevector(untyped(stored), untyped(stored), 2 * piece.value,
                                                 2 * piece.value + 1));
      });
    }
  }
#endif
  if constexpr (N * sizeof(T) < 16) {
    const uint64_t low = untyped(stored)[0];
    memcpy(address, &low, N * sizeof(T));
  } else {
    memcpy(address, &stored, sizeof(stored));
  }
}

/// Orders streamed stores before whatever tells another thread that the work is done.
UPSWEEP_INLINE void finish_streaming([[maybe_unused]] bool streams) {
#ifdef __SSE2__
  if (streams) _mm_sfence();
#endif
}

/// The first `count` lanes from elements `stride` bytes apart, and zeros.
template <class T, int N>
UPSWEEP_INLINE Stored<T, N> gather(const char* address, int64_t stride, int count) {
  Stored<T, N> stored{};
#pragma GCC unroll 16
  for (int lane = 0; lane < N; ++lane) {
    if (lane >= count) break;
    Unsigned<sizeof(T)> element;
    memcpy(&element, address + lane * stride, sizeof(T));
    stored[lane] = element;
  }
  return stored;
}

template <class T, int N>
UPSWEEP_INLINE void scatter(char* address, int64_t stride, int count, Stored<T, N> stored) {
#pragma GCC unroll 16
  for (int lane = 0; lane < N; ++lane) {
    if (lane >= count) break;
    const Unsigned<sizeof(T)> element = stored[lane];
    memcpy(address + lane * stride, &element, sizeof(T));
  }
}

/// As `gather`, for neighbouring elements. `count` is below N.
template <class T, int N>
UPSWEEP_INLINE Stored<T, N> load_first(const char* address, int count) {
  using Result = Stored<T, N>;
#if UPSWEEP_VECTOR_BYTES == 64
  const uint64_t mask = _bzhi_u64(~uint64_t{0}, count * sizeof(T));
  if constexpr (sizeof(Result) == 64) {
    return reinterpret_cast<Result>(_mm512_maskz_loadu_epi8(mask, address));
  } else if constexpr (sizeof(Result) == 32) {
    return reinterpret_cast<Result>(_mm256_maskz_loadu_epi8(mask, address));
  } else {
    return reinterpret_cast<Result>(_mm_maskz_loadu_epi8(mask, address));
  }
#else
#if UPSWEEP_VECTOR_BYTES == 32
  if constexpr (sizeof(T) >= 4) {
    const auto* words = reinterpret_cast<const int*>(address);
    const __m256i mask = untyped(lane_numbers<int>() < count * int{sizeof(T) / 4});
    if constexpr (sizeof(Result) == 32) {
      return reinterpret_cast<Result>(_mm256_maskload_epi32(words, mask));
    } else {
      return reinterpret_cast<Result>(_mm_maskload_epi32(words, _mm256_castsi256_si128(mask)));
    }
  }
#endif
  return Result{gather<T, N>(address, sizeof(T), count)};
#endif
}

template <class T, int N>
UPSWEEP_INLINE void store_first(char* address, int count, Stored<T, N> stored) {
#if UPSWEEP_VECTOR_BYTES == 64
  const uint64_t mask = _bzhi_u64(~uint64_t{0}, count * sizeof(T));
  if constexpr (sizeof(stored) == 64) {
    _mm512_mask_storeu_epi8(address, mask, untyped(stored));
  } else if constexpr (sizeof(stored) == 32) {
    _mm256_mask_storeu_epi8(address, mask, untyped(stored));
  } else {
    _mm_mask_storeu_epi8(address, mask, untyped(stored));
  }
#else
  // AVX2's masked store is slower than this on AMD's processors.
  scatter<T, N>(address, sizeof(T), count, stored);
#endif
}

/// Whether `reverse_first` is cheaper than a gather.
inline constexpr bool permutes_at_run_time = vector_bytes == 64;

/// The first `count` lanes in the opposite order.
template <class Lane>
UPSWEEP_INLINE Vector<Lane> reverse_first(Vector<Lane> v, int count) {
#if UPSWEEP_VECTOR_BYTES == 64
  const __m512i source = untyped(count - 1 - lane_numbers<Lane>());
  return reinterpret_cast<Vector<Lane>>(sizeof(Lane) == 8
                                            ? _mm512_permutexvar_epi64(source, untyped(v))
                                            : _mm512_permutexvar_epi32(source, untyped(v)));
#else
  Vector<Lane> reversed = v;
  for (int lane = 0; lane < count; ++lane) reversed[lane] = v[count - 1 - lane];
  return reversed;
#endif
}

/// Whether any lane of a comparison's result is true.
template <class V>
UPSWEEP_INLINE bool any_lane(V truths) {
#if UPSWEEP_VECTOR_BYTES == 64
  return _mm512_test_epi64_mask(untyped(truths), untyped(truths)) != 0;
#elif UPSWEEP_VECTOR_BYTES == 32
  return _mm256_testz_si256(untyped(truths), untyped(truths)) == 0;
#else
  return (untyped(truths)[0] | untyped(truths)[1]) != 0;
#endif
}

}  // namespace
}  // namespace upsweep::cpu
