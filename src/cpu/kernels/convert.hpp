// detail::convert for a vector at a time. GCC 12 turns __builtin_convertvector into scalar code for
// most of these pairs, so x86's wide vectors name their instructions.
#pragma once

#include "cpu/kernels/vector.hpp"

namespace upsweep::cpu {
namespace {

template <class To, class From, int N, class V>
UPSWEEP_INLINE Stored<To, N> convert_each(V v) {
  Stored<To, N> result{};
  unrolled<N>([&](auto lane) UPSWEEP_INLINE_LAMBDA {
    const auto element = v[lane.value];
    result[lane.value] =
        bit_cast<Unsigned<sizeof(To)>>(detail::convert<To>(bit_cast<From>(element)));
  });
  return result;
}

/// Integers as wider ones.
template <class To, class From, int N>
UPSWEEP_INLINE Stored<To, N> extend(Stored<From, N> stored) {
#ifdef UPSWEEP_FULL
  const auto x = untyped(stored);
  const auto result = [](auto v)
                          UPSWEEP_INLINE_LAMBDA { return reinterpret_cast<Stored<To, N>>(v); };
  constexpr bool sign = std::is_signed_v<From>;
  if constexpr (N < width<To>) {
    static_assert(std::is_same_v<From, std::uint16_t> && sizeof(To) == 4);
    return result(UPSWEEP_HALF(cvtepu16_epi32)(x));
  } else if constexpr (sizeof(To) == 4 && sizeof(From) == 1) {
    return result(sign ? UPSWEEP_FULL(cvtepi8_epi32)(x) : UPSWEEP_FULL(cvtepu8_epi32)(x));
  } else if constexpr (sizeof(To) == 4) {
    return result(sign ? UPSWEEP_FULL(cvtepi16_epi32)(x) : UPSWEEP_FULL(cvtepu16_epi32)(x));
  } else if constexpr (sizeof(From) == 1) {
    return result(sign ? UPSWEEP_FULL(cvtepi8_epi64)(x) : UPSWEEP_FULL(cvtepu8_epi64)(x));
  } else if constexpr (sizeof(From) == 2) {
    return result(sign ? UPSWEEP_FULL(cvtepi16_epi64)(x) : UPSWEEP_FULL(cvtepu16_epi64)(x));
  } else {
    return result(sign ? UPSWEEP_FULL(cvtepi32_epi64)(x) : UPSWEEP_FULL(cvtepu32_epi64)(x));
  }
#else
  if constexpr (std::is_same_v<From, std::uint16_t> && sizeof(To) == 4) {
    return reinterpret_cast<Stored<To, N>>(
        __builtin_shufflevector(stored, Stored<From, N>{}, 0, 8, 1, 9, 2, 10, 3, 11));
  }
  return convert_each<To, From, N>(stored);
#endif
}

/// The low bytes of 32-bit integers.
template <class To, int N>
UPSWEEP_INLINE Stored<To, N> truncate(Vector<uint32_t, N> v) {
#if UPSWEEP_VECTOR_BYTES == 64
  if constexpr (sizeof(To) == 1) {
    return reinterpret_cast<Stored<To, N>>(_mm512_cvtepi32_epi8(untyped(v)));
  } else if constexpr (N == 16) {
    return reinterpret_cast<Stored<To, N>>(_mm512_cvtepi32_epi16(untyped(v)));
  } else {
    return reinterpret_cast<Stored<To, N>>(_mm256_cvtepi32_epi16(untyped(v)));
  }
#else
  const auto pieces = reinterpret_cast<Stored<To, sizeof(v) / sizeof(To)>>(v);
  constexpr auto source = [](int lane) { return lane < N ? lane * int{4 / sizeof(To)} : -1; };
  return shuffle<16 / sizeof(To), source>(pieces, pieces);
#endif
}

template <class T, int N>
UPSWEEP_INLINE Vector<float, N> to_floats(Stored<T, N> stored) {
  using Floats = Vector<float, N>;
  if constexpr (std::is_same_v<T, float>) {
    return reinterpret_cast<Floats>(stored);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return reinterpret_cast<Floats>(extend<uint32_t, std::uint16_t, N>(stored) << 16);
#ifdef UPSWEEP_FULL
  } else if constexpr (N == width<float>) {
    return UPSWEEP_FULL(cvtph_ps)(untyped(stored));
  } else {
    return UPSWEEP_HALF(cvtph_ps)(untyped(stored));
#else
  } else {
    return reinterpret_cast<Floats>(convert_each<float, T, N>(stored));
#endif
  }
}

template <class T, int N>
UPSWEEP_INLINE Stored<T, N> from_floats(Vector<float, N> v) {
  using Result = Stored<T, N>;
  if constexpr (std::is_same_v<T, float>) {
    return reinterpret_cast<Result>(v);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = reinterpret_cast<Vector<uint32_t, N>>(v);
    // Rounding could carry a NaN's payload into its sign.
    return truncate<T, N>((v == v ? bits + 0x7fff + (bits >> 16 & 1) : bits) >> 16);
#ifdef UPSWEEP_FULL
  } else if constexpr (N == width<float>) {
    return reinterpret_cast<Result>(UPSWEEP_FULL(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT));
  } else {
    return reinterpret_cast<Result>(UPSWEEP_HALF(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT));
#else
  } else {
    return convert_each<T, float, N>(v);
#endif
  }
}

UPSWEEP_INLINE Vector<double> floats_to_doubles(Vector<float, width<double>> v) {
#if defined(UPSWEEP_FULL)
  return UPSWEEP_FULL(cvtps_pd)(v);
#elif defined(__SSE2__)
  return _mm_cvtps_pd(v);
#else
  return __builtin_convertvector(__builtin_shufflevector(v, v, 0, 1), Vector<double>);
#endif
}

UPSWEEP_INLINE Vector<float, width<double>> doubles_to_floats(Vector<double> v) {
#if defined(UPSWEEP_FULL)
  return UPSWEEP_FULL(cvtpd_ps)(v);
#elif defined(__SSE2__)
  return _mm_cvtpd_ps(v);
#else
  return Vector<float>{static_cast<float>(v[0]), static_cast<float>(v[1])};
#endif
}

/// Cuts each number to 13 digits, and sets the last if any that were cut was set. That is two more
/// than a 16-bit float has, so rounding to one later gives what it would have at once; and few
/// enough for float32 to hold exactly on the way, even where bfloat16 is subnormal.
UPSWEEP_INLINE Vector<double> round_to_odd(Vector<double> v) {
  constexpr uint64_t cut = (uint64_t{1} << 40) - 1;
  const auto bits = reinterpret_cast<Vector<uint64_t>>(v);
  return reinterpret_cast<Vector<double>>((bits | ((bits & cut) + cut)) & ~cut);
}

/// Stored elements as a full vector of lanes that are at least as wide.
template <class Lane, class T>
UPSWEEP_INLINE Vector<Lane> widen(Stored<T, width<Lane>> stored) {
  constexpr int lanes = width<Lane>;
  if constexpr (std::is_same_v<T, detail::Bool>) {
    return widen<Lane, std::uint8_t>(stored < 1 ? stored : 1);
  } else if constexpr (sizeof(T) == sizeof(Lane)) {
    return reinterpret_cast<Vector<Lane>>(stored);
  } else if constexpr (std::is_integral_v<T>) {
    return extend<Lane, T, lanes>(stored);
  } else if constexpr (std::is_same_v<Lane, float>) {
    return to_floats<T, lanes>(stored);
  } else {
    return floats_to_doubles(to_floats<T, lanes>(stored));
  }
}

/// The reverse of `widen`, rounding once.
template <class T, class Lane>
UPSWEEP_INLINE Stored<T, width<Lane>> narrow(Vector<Lane> v) {
  constexpr int lanes = width<Lane>;
  if constexpr (std::is_same_v<T, detail::Bool>) {
    return v < 1 ? v : 1;
  } else if constexpr (sizeof(T) == sizeof(Lane)) {
    return reinterpret_cast<Stored<T, lanes>>(v);
  } else if constexpr (std::is_integral_v<T>) {
    return truncate<T, lanes>(v);
  } else if constexpr (std::is_same_v<Lane, float>) {
    return from_floats<T, lanes>(v);
  } else {
    return from_floats<T, lanes>(doubles_to_floats(detail::is_half<T> ? round_to_odd(v) : v));
  }
}

}  // namespace
}  // namespace upsweep::cpu
