// Seeded data for tests, the same with every compiler and standard library.
#pragma once

#include <iterator>
#include <random>

#include "support/array.hpp"

namespace upsweep::test {

class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : engine_(seed) {}

  /// From 0 to count - 1.
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(engine_() % count); }
  bool one_in(std::int64_t count) { return below(count) == 0; }
  /// In [0, 1).
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double normal();
  /// From 1 to `most`, with every order of magnitude as likely as any other.
  std::int64_t extent(std::int64_t most);
  template <class Range>
  auto pick(const Range& range) {
    return range[below(std::ssize(range))];
  }

  /// Floats of both signs that use all their digits, integers that wrap, bools of any byte.
  Array fill(const Array& array);
  Array values(DType dtype, const Dims& shape, std::int64_t shift = 0) {
    return fill(Array(dtype, shape, shift));
  }

  /// Factors of both signs whose product over `length` steps still matters, so that a carry that
  /// is wrong shows.
  Array fill_gates(const Array& array, std::int64_t length);
  Array gates(DType dtype, const Dims& shape, int axis = 0) {
    return fill_gates(Array(dtype, shape), shape[axis]);
  }

  /// Offsets of segments about `mean` steps long, with a heavy tail and some empty ones.
  Array offsets(std::int64_t length, std::int64_t mean, DType dtype = DType::int64);

  /// A poisoned array that may be permuted, reversed, sliced and shifted.
  Array output_layout(DType dtype, const Dims& shape);
  /// The same, and it may repeat its elements.
  Array input_layout(DType dtype, const Dims& shape);

 private:
  std::mt19937_64 engine_;
};

}  // namespace upsweep::test
