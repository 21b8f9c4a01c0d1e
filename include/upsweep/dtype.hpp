// The element types, and how they relate.
#pragma once

#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's own name
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier): CUDA's own name

namespace upsweep {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

/// Storage for the 16-bit floats, for code that has no type of its own for them.
struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

constexpr bool is_signed(DType type) { return type >= DType::int8 && type <= DType::int64; }
constexpr bool is_integer(DType type) { return type >= DType::int8 && type <= DType::uint64; }
constexpr bool is_float(DType type) { return type >= DType::float16 && type <= DType::float64; }
constexpr bool is_complex(DType type) { return type >= DType::complex64; }

/// Bytes in one element.
constexpr int size_of(DType type) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<int>(type)];
}

/// NumPy's name for the type.
constexpr std::string_view name_of(DType type) {
  constexpr std::string_view names[] = {
      "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
      "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<int>(type)];
}

/// The type of a complex number's parts. A real type is its own.
constexpr DType real_type(DType type) {
  if (!is_complex(type)) return type;
  return type == DType::complex64 ? DType::float32 : DType::float64;
}

/// Whether `to` holds every value of `from`. As in NumPy, float64 counts as holding any integer.
constexpr bool holds(DType to, DType from) {
  if (to == from || from == DType::boolean) return true;
  if (is_complex(to)) return holds(real_type(to), real_type(from));
  if (is_complex(from)) return false;
  const bool wider = size_of(to) > size_of(from);
  if (is_float(to)) return wider || to == DType::float64;
  return is_integer(from) && wider && (is_signed(to) || !is_signed(from));
}

namespace detail {

template <class T, class... Candidates>
inline constexpr bool is_one_of = (std::is_same_v<T, Candidates> || ...);

}  // namespace detail

/// A C++ type that has a DType.
template <class T>
concept Element = (std::is_integral_v<T> && sizeof(T) <= 8) ||
                  detail::is_one_of<std::remove_cv_t<T>, float, double, Float16, BFloat16, __half,
                                    __nv_bfloat16, std::complex<float>, std::complex<double>>;

template <Element Qualified>
inline constexpr DType dtype_of = [] {
  using T = std::remove_cv_t<Qualified>;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (detail::is_one_of<T, Float16, __half>) return DType::float16;
  if (detail::is_one_of<T, BFloat16, __nv_bfloat16>) return DType::bfloat16;
  if (std::is_same_v<T, float>) return DType::float32;
  if (std::is_same_v<T, double>) return DType::float64;
  if (std::is_same_v<T, std::complex<float>>) return DType::complex64;
  if (std::is_same_v<T, std::complex<double>>) return DType::complex128;
  auto type = std::is_signed_v<T> ? DType::int8 : DType::uint8;
  while (size_of(type) != sizeof(T)) type = static_cast<DType>(static_cast<int>(type) + 1);
  return type;
}();

}  // namespace upsweep
