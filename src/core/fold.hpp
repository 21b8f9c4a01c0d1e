// Folds the shapes and strides of checked arguments into the problems that back ends run.
#pragma once

#include "upsweep/detail/problem.hpp"
#include "upsweep/view.hpp"

namespace upsweep::core {

/// A problem's operands, over one common shape.
class Operands {
 public:
  explicit Operands(const Dims& shape);

  /// Adds an operand that broadcasts to the shape.
  void bind(int role, const ConstView& view);
  void bind(int role, const Input& input);

  /// A scan along `axis`.
  [[nodiscard]] detail::AxisProblem fold_scan(detail::Operation operation, int axis,
                                              bool reverse) const;

  /// A reduction of `axis`, for which the output was bound with one step, or one a segment.
  [[nodiscard]] detail::AxisProblem fold_reduction(detail::Operation operation, int axis,
                                                   bool reverse) const;

  [[nodiscard]] detail::MapProblem fold_map() const;

 private:
  detail::Operand operands_[detail::role::count];
  detail::InlineVector<detail::Dim, max_rank> dims_;
  /// The real and imaginary parts of complex operands, as one more dimension.
  detail::Dim parts_ = detail::unit_dim;
};

detail::Segments make_segments(const ConstView& offsets, std::int64_t length, bool reverse);

/// A scalar's is bool, int64, uint64, float64 or complex128.
DType dtype_of_input(const Input& input);

/// The indices of the view's dimensions longer than one, by rising magnitude of stride.
Dims by_rising_stride(const ConstView& view);

}  // namespace upsweep::core
