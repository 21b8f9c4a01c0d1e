// The library's options, from those that tests and the oracle use.
#pragma once

#include "support/oracle.hpp"

namespace upsweep::test {

/// The arrays, and those that the options hold.
inline std::vector<Array> with_options(std::vector<Array> arrays, const Scan& options) {
  if (options.initial) arrays.push_back(*options.initial);
  if (options.offsets) arrays.push_back(*options.offsets);
  return arrays;
}

template <class Options>
Options translate(const Scan& scan, std::optional<DType> dtype = {}) {
  Options options{.axis = scan.axis, .dtype = dtype, .reverse = scan.reverse};
  if constexpr (std::is_same_v<Options, CumsumOptions>) {
    options.exclusive = scan.exclusive;
    options.include_initial = scan.include_initial;
  }
  if (scan.initial) options.initial = scan.initial->input();
  if (scan.offsets) options.offsets = scan.offsets->view();
  return options;
}

inline SumOptions translate(const Reduction& reduction, std::optional<DType> dtype = {}) {
  SumOptions options{.axes = reduction.axes, .dtype = dtype, .keepdims = reduction.keepdims};
  if (reduction.offsets) options.offsets = reduction.offsets->view();
  return options;
}

}  // namespace upsweep::test
