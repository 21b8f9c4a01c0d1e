// sum: from arguments to one problem for each stretch of memory summed over.
#include <algorithm>
#include <bit>
#include <utility>

#include "core/call.hpp"
#include "core/check.hpp"
#include "core/fold.hpp"

namespace upsweep {
namespace {

using core::Call;
using core::InPlace;
namespace role = detail::role;

/// Whether summing `input` as it is gives what converting it to `output` first would.
bool sums_directly(DType input, DType output) {
  if (is_integer(output)) return is_integer(input) || input == DType::boolean;
  return (is_float(input) ? is_float(output) : is_complex(input)) && holds(output, input);
}

DType accumulator_of(DType type) {
  if (is_complex(type)) return DType::complex128;
  return is_float(type) ? DType::float64 : DType::int64;
}

detail::AxisProblem fold_sum(const ConstView& x, const View& out, int axis) {
  core::Operands operands(x.shape);
  operands.bind(role::input, x);
  operands.bind(role::output, ConstView(out));
  return operands.fold_reduction(detail::Operation::sum, axis, false);
}

/// Merges summed dimensions that follow one another in memory, leaving size one in their place,
/// and gives those that remain. The order of a sum's steps is free, so all are walked upwards.
Dims merge_summed(ConstView& x, std::uint64_t summed) {
  Dims axes;
  for (const std::int64_t index : core::by_rising_stride(x)) {
    const int d = static_cast<int>(index);
    if ((summed >> d & 1) == 0) continue;
    if (x.strides[d] < 0) {
      x.data =
          static_cast<const char*>(x.data) + (x.shape[d] - 1) * x.strides[d] * size_of(x.dtype);
      x.strides[d] = -x.strides[d];
    }
    const int last = axes.empty() ? d : static_cast<int>(axes[axes.size() - 1]);
    if (last != d && x.strides[d] == x.strides[last] * x.shape[last]) {
      x.shape[last] *= std::exchange(x.shape[d], 1);
    } else {
      axes.push_back(d);
    }
  }
  return axes;
}

/// Sums into `out`, which has size one along the summed dimensions. Where those do not merge, the
/// longest goes first, which leaves the least to keep in the accumulator's dtype for the rest.
void sum_dims(Call& call, ConstView x, const View& out, std::uint64_t summed) {
  const Dims axes = merge_summed(x, summed);
  if (axes.empty()) return call.copy(x, out);
  const int axis =
      static_cast<int>(*std::max_element(axes.begin(), axes.end(), [&](auto a, auto b) {
        return x.shape[static_cast<int>(a)] < x.shape[static_cast<int>(b)];
      }));
  if (axes.size() == 1) return call.run(fold_sum(x, out, axis));
  Dims shape = x.shape;
  shape[axis] = 1;
  const View partial = call.temporary(accumulator_of(x.dtype), shape, x);
  call.run(fold_sum(x, partial, axis));
  sum_dims(call, partial, out, summed);
}

}  // namespace

void sum(const Place& place, const ConstView& x, const View& out, const SumOptions& options) {
  core::check_view("x", x);
  core::check_output(out, sum_shape(x.shape, options));
  core::check_result_dtype("x", x.dtype, out.dtype, options.dtype);
  const std::uint64_t summed = core::resolve_axes(options, x.rank());
  const int first_axis = std::countr_zero(summed);
  if (options.offsets) core::check_offsets(place, *options.offsets, x.shape[first_axis]);
  if (core::is_empty(out.shape)) return;

  Call call(place);
  if (core::is_empty(x.shape)) return call.copy(0, out);
  View output = out;
  for (int d = 0; d < x.rank() && !options.keepdims && !options.offsets; ++d) {
    if ((summed >> d & 1) != 0) output = core::with_unit_dim(output, d);
  }
  const ConstView input =
      call.readable(x, sums_directly(x.dtype, out.dtype) ? x.dtype : out.dtype, out, InPlace::no);
  // A sum of bools is their "or": whether the count is not zero.
  const bool counted = out.dtype == DType::boolean;
  const View totals = counted ? call.temporary(DType::int64, output.shape, output) : output;
  if (options.offsets) {
    detail::AxisProblem problem = fold_sum(input, totals, first_axis);
    problem.segments = core::make_segments(
        call.readable(*options.offsets, options.offsets->dtype, out, InPlace::no),
        problem.axis.size, false);
    call.run(problem);
  } else {
    sum_dims(call, input, totals, summed);
  }
  if (counted) call.copy(totals, output);
}

}  // namespace upsweep
