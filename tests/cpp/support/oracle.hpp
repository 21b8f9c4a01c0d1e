// What each operation must give, from plain loops in long double that share no code with the
// library. Each function takes the inputs as they were before the call, and the output after it.
#pragma once

#include <gtest/gtest.h>

#include "support/array.hpp"

namespace upsweep::test {

/// The options of both scans.
struct Scan {
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
  bool include_initial = false;
  std::optional<Array> initial{};
  std::optional<Array> offsets{};
};

struct Reduction {
  std::optional<Dims> axes{};
  bool keepdims = false;
  std::optional<Array> offsets{};
};

namespace oracle {

testing::AssertionResult cumsum(const Array& x, const Array& out, const Scan& options);
testing::AssertionResult sum(const Array& x, const Array& out, const Reduction& options);
testing::AssertionResult add(const Array& a, const Array& b, const Array& out);
testing::AssertionResult linear_scan(const Array& a, const Array& b, const Array& out,
                                     const Scan& options);
testing::AssertionResult linear_total(const Array& a, const Array& b, const Array& out,
                                      const Scan& options);

/// The value as a dtype holds it: rounded to nearest even, or truncated and wrapped.
Number convert(Number value, DType dtype);

}  // namespace oracle
}  // namespace upsweep::test
