#include "core/fold.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace upsweep::core {
namespace {

using detail::Dim;
using detail::DimList;
namespace role = detail::role;

/// How far apart a dimension's elements lie. Broadcast dimensions count as the slowest.
std::uint64_t distance(const Dim& dim, int operand) {
  return static_cast<std::uint64_t>(std::abs(dim.stride[operand])) - 1;
}

/// Walks `dim` from its far end instead.
void flip(Dim& dim, detail::Operand* operands, int count) {
  for (int operand = 0; operand < count; ++operand) {
    if (dim.stride[operand] == 0) continue;
    operands[operand].data += (dim.size - 1) * dim.stride[operand];
    dim.stride[operand] = -dim.stride[operand];
  }
}

bool continues(const Dim& fast, const Dim& slow) {
  for (int operand = 0; operand < role::count; ++operand) {
    if (slow.stride[operand] != fast.stride[operand] * fast.size) return false;
  }
  return true;
}

/// Drops dimensions of size one, makes the strides of the `lead` operand positive, sorts by them,
/// and merges neighbours that every operand walks as one.
void simplify(DimList& dims, detail::Operand* operands, int count, int lead) {
  for (Dim& dim : dims) {
    if (dim.stride[lead] < 0) flip(dim, operands, count);
  }
  std::sort(dims.begin(), dims.end(), [lead](const Dim& a, const Dim& b) {
    return std::pair(distance(a, lead), distance(a, role::output)) <
           std::pair(distance(b, lead), distance(b, role::output));
  });
  for (int d = dims.size() - 1; d > 0; --d) {
    if (continues(dims[d - 1], dims[d])) dims[d - 1].size *= dims.take(d).size;
  }
}

/// Moves the fastest of the outer dimensions to `inner`, if it is faster than the axis.
void take_inner(detail::AxisProblem& problem, int operand) {
  DimList& dims = problem.outer;
  const Dim* fastest = std::min_element(dims.begin(), dims.end(), [&](const Dim& a, const Dim& b) {
    return distance(a, operand) < distance(b, operand);
  });
  if (fastest != dims.end() && distance(*fastest, operand) < distance(problem.axis, operand)) {
    problem.inner = dims.take(static_cast<int>(fastest - dims.begin()));
  }
}

}  // namespace

Operands::Operands(const Dims& shape) {
  for (const std::int64_t size : shape) dims_.push_back({size, {}});
}

void Operands::bind(int role, const ConstView& view) {
  operands_[role] = {.data = static_cast<char*>(const_cast<void*>(view.data)),
                     .dtype = real_type(view.dtype),
                     .present = true};
  const int missing = dims_.size() - view.rank();
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape[d] > 1) dims_[d + missing].stride[role] = view.strides[d] * size_of(view.dtype);
  }
  if (is_complex(view.dtype)) {
    parts_.size = 2;
    parts_.stride[role] = size_of(view.dtype) / 2;
  }
}

void Operands::bind(int role, const Input& input) {
  if (const ConstView* view = input.array()) return bind(role, *view);
  detail::Operand& operand = operands_[role];
  operand = {.dtype = real_type(dtype_of_input(input)), .present = true};
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_integral_v<T>) {
          operand.scalar[0] = static_cast<std::uint64_t>(value);
        } else {
          std::memcpy(operand.scalar, &value, sizeof(value));
        }
      },
      input.scalar()->value);
  parts_.stride[role] = sizeof(operand.scalar[0]);
}

detail::AxisProblem Operands::fold_reduction(detail::Operation operation, int axis,
                                             bool reverse) const {
  detail::AxisProblem problem;
  problem.operation = operation;
  std::copy_n(operands_, role::count, problem.operands);
  problem.axis = dims_[axis];
  if (reverse) flip(problem.axis, problem.operands, role::initial);
  for (int d = 0; d < dims_.size(); ++d) {
    if (d != axis && dims_[d].size > 1) problem.outer.push_back(dims_[d]);
  }
  if (parts_.size > 1) problem.outer.push_back(parts_);
  simplify(problem.outer, problem.operands, role::count, role::input);
  take_inner(problem, role::input);
  return problem;
}

detail::AxisProblem Operands::fold_scan(detail::Operation operation, int axis, bool reverse) const {
  detail::AxisProblem problem = fold_reduction(operation, axis, reverse);
  if (problem.inner.size == 1) take_inner(problem, role::output);
  return problem;
}

detail::MapProblem Operands::fold_map() const {
  detail::MapProblem problem;
  std::copy_n(operands_, role::initial, problem.operands);
  for (const Dim& dim : dims_) {
    if (dim.size > 1) problem.dims.push_back(dim);
  }
  if (parts_.size > 1) problem.dims.push_back(parts_);
  simplify(problem.dims, problem.operands, role::initial, role::output);
  if (problem.dims.empty()) problem.dims.push_back(detail::unit_dim);
  return problem;
}

detail::Segments make_segments(const ConstView& offsets, std::int64_t length, bool reverse) {
  return {.offsets = static_cast<const char*>(offsets.data),
          .stride = offsets.shape[0] > 1 ? offsets.strides[0] * size_of(offsets.dtype) : 0,
          .count = offsets.shape[0] - 1,
          .length = length,
          .wide = offsets.dtype == DType::int64,
          .reverse = reverse};
}

DType dtype_of_input(const Input& input) {
  if (const ConstView* view = input.array()) return view->dtype;
  return std::visit([]<class T>(const T&) { return dtype_of<T>; }, input.scalar()->value);
}

Dims by_rising_stride(const ConstView& view) {
  Dims order;
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape[d] > 1) order.push_back(d);
  }
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(view.strides[static_cast<int>(a)]) <
           std::abs(view.strides[static_cast<int>(b)]);
  });
  return order;
}

}  // namespace upsweep::core
