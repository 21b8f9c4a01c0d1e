// What the operations read and write: strided views of memory, and scalars.
#pragma once

#include <complex>
#include <cstdint>
#include <iterator>
#include <type_traits>
#include <variant>

#include "upsweep/detail/inline_vector.hpp"
#include "upsweep/dtype.hpp"

namespace upsweep {

inline constexpr int max_rank = 64;

/// A shape, a list of strides or a list of axes.
using Dims = detail::InlineVector<std::int64_t, max_rank>;

/// The strides of a row-major array.
inline Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  std::uint64_t stride = 1;  // Unsigned, so that an oversized shape lives to be refused by name.
  for (int d = shape.size() - 1; d >= 0; --d) {
    strides[d] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[d]);
  }
  return strides;
}

/// An array that someone else owns. Strides count elements, and may be negative or zero.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DType dtype = DType::float32;
  Dims shape;
  Dims strides;

  BasicView() = default;
  BasicView(Void* data, DType dtype, const Dims& shape, const Dims& strides)
      : data(data), dtype(dtype), shape(shape), strides(strides) {}
  BasicView(Void* data, DType dtype, const Dims& shape)
      : BasicView(data, dtype, shape, contiguous_strides(shape)) {}

  template <Element T>
  BasicView(T* data, const Dims& shape, const Dims& strides)
      : BasicView(data, dtype_of<T>, shape, strides) {}
  template <Element T>
  BasicView(T* data, const Dims& shape) : BasicView(data, dtype_of<T>, shape) {}

  /// A vector of `count` elements.
  template <Element T, class Count>
  requires std::is_integral_v<Count> BasicView(T* data, Count count)
      : BasicView(data, Dims{static_cast<std::int64_t>(count)}) {}

  /// One element, as an array with no dimensions: where a whole sum goes.
  template <Element T>
  BasicView(T* const& data) : BasicView(data, Dims{}) {}

  /// A std::span, std::vector or std::array.
  template <class Range>
  requires std::is_convertible_v<decltype(std::declval<Range&>().data()), Void*> BasicView(
      Range&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : BasicView(range.data(), range.size()) {}

  /// A writable view may be read.
  template <class Other>
  requires(std::is_const_v<Void> && !std::is_const_v<Other>) BasicView(const BasicView<Other>& view)
      : BasicView(view.data, view.dtype, view.shape, view.strides) {}

  [[nodiscard]] int rank() const { return shape.size(); }
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

/// A number held by the host, at full precision.
struct Scalar {
  std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>> value;

  Scalar(bool flag) : value(flag) {}
  Scalar(float number) : value(double{number}) {}
  Scalar(double number) : value(number) {}
  template <class T>
  Scalar(std::complex<T> number) : value(std::complex<double>(number)) {}
  template <class T>
  requires std::is_integral_v<T> Scalar(T number)
      : value(std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{number}) {}
};

/// An argument that may be an array or a scalar.
struct Input : std::variant<ConstView, Scalar> {
  using variant::variant;
  template <Element T, class Extent = Dims>
  Input(const T* data, const Extent& extent) : variant(ConstView(data, extent)) {}
  template <Element T>
  Input(const T* data, const Dims& shape, const Dims& strides)
      : variant(ConstView(data, shape, strides)) {}

  /// The array, or null for a scalar.
  [[nodiscard]] const ConstView* array() const { return std::get_if<ConstView>(this); }
  /// The scalar, or null for an array.
  [[nodiscard]] const Scalar* scalar() const { return std::get_if<Scalar>(this); }
};

}  // namespace upsweep
