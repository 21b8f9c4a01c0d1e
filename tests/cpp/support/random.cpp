#include "support/random.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace upsweep::test {

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - unit()));
  return radius * std::cos(2 * std::numbers::pi * unit());
}

std::int64_t Random::extent(std::int64_t most) {
  return static_cast<std::int64_t>(std::pow(static_cast<double>(most + 1), unit()));
}

Array Random::fill(const Array& array) {
  return array.fill([&](std::int64_t) -> Number {
    if (array.dtype == DType::boolean) return one_in(2) ? 0 : 1 + below(255);
    if (is_integer(array.dtype)) return static_cast<std::int64_t>(engine_());
    return 16 * unit() - 8;
  });
}

Array Random::fill_gates(const Array& array, std::int64_t length) {
  const auto steps = static_cast<double>(std::max<std::int64_t>(length, 1));
  return array.fill([&](std::int64_t) {
    const double spread = unit() * steps < 8 ? 1 : 1 / steps;
    const double magnitude = 1 + (unit() - 0.5) * spread;
    return one_in(4) ? -magnitude : magnitude;
  });
}

Array Random::offsets(std::int64_t length, std::int64_t mean, DType dtype) {
  Numbers edges{0};
  for (std::int64_t edge = 0; edge < length || one_in(3);) {
    const std::int64_t longest = one_in(50) ? 20 * mean : 2 * mean;
    if (!one_in(8)) edge = std::min(length, edge + 1 + below(longest));
    edges.push_back(edge);
  }
  return Array::of(dtype, edges);
}

Array Random::output_layout(DType dtype, const Dims& shape) {
  const std::int64_t shift = one_in(2) ? 0 : below(17);
  if (one_in(2)) return {dtype, shape, shift};
  const int rank = shape.size();
  Dims order = shape;
  std::iota(order.begin(), order.end(), 0);
  if (one_in(2)) {
    for (int d = 1; d < rank; ++d) std::swap(order[d], order[static_cast<int>(below(d + 1))]);
  }
  Dims steps;
  Dims stored = shape;
  for (int d = 0; d < rank; ++d) {
    steps.push_back(one_in(5) ? 2 : 1);
    stored[static_cast<int>(order[d])] = shape[d] * steps[d] + (one_in(4) ? below(4) : 0);
  }
  Array array = Array(dtype, stored, shift).permute(order);
  for (int d = 0; d < rank; ++d) {
    array = array.slice(d, 0, shape[d], steps[d]);
    if (one_in(4)) array = array.flip(d);
  }
  return array;
}

Array Random::input_layout(DType dtype, const Dims& shape) {
  Array array = output_layout(dtype, shape);
  for (int d = 0; d < shape.size(); ++d) {
    if (one_in(12)) array = array.repeat(d, shape[d]);
  }
  return array;
}

}  // namespace upsweep::test
