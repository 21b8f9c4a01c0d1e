// The pairs of input and output dtypes that have kernels. The core converts any other input first.
#pragma once

#include "upsweep/detail/numbers.hpp"

namespace upsweep::detail {

/// Calls `function(In{}, Out{})` with the element types of a scan between floats, and says
/// whether there is one.
template <class Function>
bool visit_float_scan(DType input, DType output, Function&& function) {
  return visit_dtype(input, [&]<class In>(In in) {
    if constexpr (is_real<In>) {
      using Wider = std::conditional_t<is_half<In>, float, double>;
      if (output == input) return function(in, in), true;
      if (output == dtype_of<Wider>) return function(in, Wider{}), true;
    }
    return false;
  });
}

/// The same for a scan to integers. Sums wrap, so outputs are all written as unsigned.
template <class Function>
bool visit_integer_scan(DType input, DType output, Function&& function) {
  if (!is_integer(output)) return false;
  const std::size_t size = size_of(output);
  return visit_dtype(input, [&]<class In>(In in) {
    if constexpr (std::is_integral_v<In>) {
      using Same = std::make_unsigned_t<In>;
      if (size == sizeof(In)) return function(Same{}, Same{}), true;
    }
    if constexpr (!is_real<In> && sizeof(In) < 4) {
      if (size == 4) return function(in, std::uint32_t{}), true;
    }
    if constexpr (!is_real<In> && sizeof(In) < 8) {
      if (size == 8) return function(in, std::uint64_t{}), true;
    }
    return false;
  });
}

/// Calls `function(T{})` with the type that elements of `type` are added as: signed integers
/// share the kernels of unsigned ones.
template <class Function>
void visit_wrapping(DType type, Function&& function) {
  visit_dtype(type, [&]<class T>(T element) {
    if constexpr (std::is_integral_v<T>) {
      function(std::make_unsigned_t<T>{});
    } else {
      function(element);
    }
  });
}

}  // namespace upsweep::detail
