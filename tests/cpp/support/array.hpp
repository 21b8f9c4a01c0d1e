// Arrays for tests: views of poisoned host memory, with guard bytes on both sides.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace upsweep::test {

/// Holds every value of every real dtype exactly.
using Number = long double;
using Numbers = std::vector<Number>;

/// Huge in every float dtype but not NaN, so that it cannot pass for an expected NaN.
inline constexpr char poison = 0x7b;

/// Memory that arrays share.
struct Buffer {
  static constexpr std::int64_t guard = 256;
  std::vector<char> bytes;
  /// Where a back end finds the bytes while it runs.
  char* placed = nullptr;
};

class Array {
 public:
  /// A poisoned row-major array that begins `shift` elements past a multiple of 256 bytes.
  Array(DType dtype, const Dims& shape, std::int64_t shift = 0);
  /// A vector.
  static Array of(DType dtype, const Numbers& values);
  /// An array with no dimensions, which operations are given by value.
  static Array scalar(Scalar value);

  /// Views of the same memory.
  [[nodiscard]] Array slice(int dim, std::int64_t first, std::int64_t count,
                            std::int64_t step = 1) const;
  [[nodiscard]] Array flip(int dim) const { return slice(dim, shape[dim] - 1, shape[dim], -1); }
  [[nodiscard]] Array repeat(int dim, std::int64_t count) const { return slice(dim, 0, count, 0); }
  [[nodiscard]] Array permute(const Dims& order) const;
  [[nodiscard]] Array transpose() const { return permute({1, 0}); }
  [[nodiscard]] Array reshape(const Dims& dense_shape) const;

  /// The same view of a copy of the memory.
  [[nodiscard]] Array snapshot() const;

  /// Sets the elements, and the parts of complex ones, in row-major order.
  const Array& fill(const std::function<Number(std::int64_t)>& value) const;
  /// The values, or their bytes, in the same order.
  [[nodiscard]] Numbers values() const;
  [[nodiscard]] std::vector<char> bits() const;

  /// The position in the buffer of an index, to which the array is broadcast.
  [[nodiscard]] std::int64_t position(const Dims& index) const;
  /// The bytes from one step to the next along a dimension of such an index.
  [[nodiscard]] std::int64_t step(int dim, int index_rank) const;
  /// The real (0) or imaginary (1) part of the element at a position.
  [[nodiscard]] Number load(std::int64_t position, int part = 0) const;
  /// Calls `visit` with the position of each element, in row-major order.
  void for_each_position(const std::function<void(std::int64_t)>& visit) const;

  [[nodiscard]] int rank() const { return shape.size(); }
  [[nodiscard]] int parts() const { return is_complex(dtype) ? 2 : 1; }

  /// What the library is given. Valid inside Backend::run.
  [[nodiscard]] View view() const { return {buffer->placed + origin, dtype, shape, strides}; }
  [[nodiscard]] Input input() const { return by_value ? Input(*by_value) : ConstView(view()); }

  DType dtype;
  Dims shape;
  Dims strides;
  std::shared_ptr<Buffer> buffer;
  std::int64_t origin;
  std::optional<Scalar> by_value;
};

/// Calls `visit` with each index of a shape, in row-major order.
void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit);

std::string to_string(const Dims& dims);
std::ostream& operator<<(std::ostream& stream, const Array& array);

}  // namespace upsweep::test
