// Conversions between element types, for both back ends. Each rounds once, to nearest even.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "upsweep/dtype.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define UPSWEEP_INLINE __host__ __device__ __forceinline__
#else
#define UPSWEEP_INLINE __attribute__((always_inline)) inline
#endif

namespace upsweep::detail {

/// A stored bool. Any byte but zero is true, which C++'s own bool does not allow for.
struct Bool {
  std::uint8_t byte;
};

template <class T>
inline constexpr bool is_half = is_one_of<T, Float16, BFloat16>;
template <class T>
inline constexpr bool is_real = is_half<T> || std::is_floating_point_v<T>;

template <class To, class From>
UPSWEEP_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

UPSWEEP_INLINE float to_float(BFloat16 x) { return bit_cast<float>(std::uint32_t{x.bits} << 16); }

UPSWEEP_INLINE float to_float(Float16 x) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(x.bits));
#else
  const std::uint32_t magnitude = x.bits & 0x7fffU;
  const std::uint32_t rebias = (magnitude >= 0x7c00U ? 224U : 112U) << 23;
  const float value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                         : bit_cast<float>((magnitude << 13) + rebias);
  return bit_cast<float>(bit_cast<std::uint32_t>(value) | (x.bits & 0x8000U) << 16);
#endif
}

/// The nearest Float16 or BFloat16 to a float or a double.
template <class Half, class From>
UPSWEEP_INLINE Half round_to_half(From x) {
  constexpr bool brain = std::is_same_v<Half, BFloat16>;
#ifdef __CUDA_ARCH__
  if constexpr (brain) {
    return {__bfloat16_as_ushort(sizeof(From) == 4 ? __float2bfloat16(x) : __double2bfloat16(x))};
  } else {
    return {__half_as_ushort(sizeof(From) == 4 ? __float2half(x) : __double2half(x))};
  }
#else
  constexpr std::uint64_t digits = brain ? 7 : 10;
  constexpr std::uint64_t lowest = brain ? 1023 - 126 : 1023 - 14;  // as a double's exponent
  constexpr std::uint64_t infinity = brain ? 0x7f80 : 0x7c00;
  const auto bits = bit_cast<std::uint64_t>(static_cast<double>(x));
  const std::uint64_t sign = bits >> 63 << 15;
  const std::uint64_t exponent = bits >> 52 & 0x7ff;
  if (x != x) return {static_cast<std::uint16_t>(sign | 0x7fffU)};
  if (exponent > 1023 + 128) return {static_cast<std::uint16_t>(sign | infinity)};
  // Adding a power of two whose last place is the result's makes the hardware do the rounding.
  const std::uint64_t binade = exponent < lowest ? lowest : exponent;
  const std::uint64_t anchor = (binade + 52 - digits) << 52;
  const std::uint64_t steps =
      bit_cast<std::uint64_t>(fabs(static_cast<double>(x)) + bit_cast<double>(anchor)) - anchor;
  const std::uint64_t magnitude = ((binade - lowest) << digits) + steps;
  return {static_cast<std::uint16_t>(sign | (magnitude < infinity ? magnitude : infinity))};
#endif
}

/// Integers wrap. A float becomes an integer by truncation, and zero if no 64-bit one holds it.
template <class To, class From>
UPSWEEP_INLINE To convert(From x) {
  if constexpr (std::is_same_v<From, Bool>) {
    return convert<To>(static_cast<std::uint8_t>(x.byte != 0));
  } else if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_half<From>) {
    return convert<To>(to_float(x));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<std::uint8_t>(x != 0)};
  } else if constexpr (is_half<To>) {
    using Exact = std::conditional_t<std::is_same_v<From, float>, float, double>;
    return round_to_half<To>(static_cast<Exact>(x));
  } else if constexpr (std::is_integral_v<To> && is_real<From>) {
    if (x < 0) return static_cast<To>(x >= -0x1p63 ? static_cast<std::int64_t>(x) : 0);
    return static_cast<To>(x < 0x1p64 ? static_cast<std::uint64_t>(x) : 0);
  } else {
    return static_cast<To>(x);
  }
}

/// Calls `function` with a value of the type that stores `type`, which is not complex.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Function>
UPSWEEP_INLINE decltype(auto) visit_dtype(DType type, Function&& function) {
  switch (type) {
    case DType::boolean: return function(Bool{});
    case DType::int8: return function(std::int8_t{});
    case DType::int16: return function(std::int16_t{});
    case DType::int32: return function(std::int32_t{});
    case DType::int64: return function(std::int64_t{});
    case DType::uint8: return function(std::uint8_t{});
    case DType::uint16: return function(std::uint16_t{});
    case DType::uint32: return function(std::uint32_t{});
    case DType::uint64: return function(std::uint64_t{});
    case DType::float16: return function(Float16{});
    case DType::bfloat16: return function(BFloat16{});
    case DType::float32: return function(float{});
    default: return function(double{});
  }
}

/// Reads an element whose dtype is known only at run time.
template <class To>
UPSWEEP_INLINE To load_as(const char* address, DType type) {
  return visit_dtype(type, [address](auto stored) {
    memcpy(&stored, __builtin_assume_aligned(address, sizeof(stored)), sizeof(stored));
    return convert<To>(stored);
  });
}

/// Calls `function` with a value of the type that a total is written as: any float dtype for a
/// float64 total, and any integer dtype for an integer one.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Total, class Function>
UPSWEEP_INLINE void visit_total_type(DType type, Function&& function) {
  if constexpr (std::is_floating_point_v<Total>) {
    if (type == DType::float32) return function(float{});
    if (type == DType::bfloat16) return function(BFloat16{});
    return type == DType::float16 ? function(Float16{}) : function(double{});
  } else {
    if (type == DType::int64 || type == DType::uint64) return function(std::uint64_t{});
    if (type == DType::int32 || type == DType::uint32) return function(std::uint32_t{});
    const bool two_bytes = type == DType::int16 || type == DType::uint16;
    return two_bytes ? function(std::uint16_t{}) : function(std::uint8_t{});
  }
}

/// Writes a total in a dtype that is known only at run time.
template <class Total>
UPSWEEP_INLINE void store_as(char* address, DType type, Total total) {
  visit_total_type<Total>(
      type, [&]<class Out>(Out) { *reinterpret_cast<Out*>(address) = convert<Out>(total); });
}

}  // namespace upsweep::detail
