// cumsum, linear_scan and linear_total: from arguments to a problem.
#include "core/call.hpp"
#include "core/check.hpp"
#include "core/fold.hpp"
#include "upsweep/detail/dispatch.hpp"

namespace upsweep {
namespace {

using core::Call;
using core::InPlace;
using detail::Operation;
namespace role = detail::role;

/// Scans treat an array with no dimensions as a vector of one element.
template <class Void>
BasicView<Void> at_least_vector(const BasicView<Void>& view) {
  return view.rank() == 0 ? core::with_unit_dim(view, 0) : view;
}

bool has_scan_kernel(DType input, DType output) {
  if (is_complex(input) != is_complex(output)) return false;
  const auto ignore = [](auto, auto) {};
  return detail::visit_float_scan(real_type(input), real_type(output), ignore) ||
         detail::visit_integer_scan(input, output, ignore);
}

/// Where a scan starts and restarts: the options that both scans take, checked.
struct Starts {
  int axis;
  bool reverse;
  DType result;
  const std::optional<ConstView>& offsets;
  /// If an array, it has the scan's rank: one step along the axis, or one for each segment.
  std::optional<Input> initial{};

  template <class Options>
  Starts(const Place& place, const Options& options, const Dims& shape, DType result)
      : axis(core::resolve_axis(options.axis, shape.size())),
        reverse(options.reverse),
        result(result),
        offsets(options.offsets),
        initial(options.initial) {
    if (offsets) core::check_offsets(place, *offsets, shape[axis]);
    if (!initial) return;
    core::check_kind("initial", *initial, result);
    if (const Scalar* scalar = initial->scalar()) {
      const auto is_true = []<class T>(T value) { return value != T{}; };
      if (result == DType::boolean) initial = Input(std::visit(is_true, scalar->value));
      return;
    }
    ConstView view = *initial->array();
    core::check_view("initial", view);
    Dims target = shape;
    if (offsets) {
      target[axis] = core::segment_count(*offsets);
    } else {
      target.take(axis);
    }
    core::check_broadcasts("initial", view.shape, target);
    while (view.rank() < target.size()) view = core::with_unit_dim(view, 0);
    initial = offsets ? view : core::with_unit_dim(view, axis);
  }

  /// Binds the initial values, and folds a scan whose other operands are bound.
  detail::AxisProblem fold(Call& call, Operation operation, core::Operands& operands,
                           const View& out) const {
    if (initial && initial->array() != nullptr) {
      // Bools are counted, and a negative start must not cancel the count.
      const DType own = result == DType::boolean ? result : initial->array()->dtype;
      const DType type = is_complex(out.dtype) && !is_complex(own) ? DType::complex128 : own;
      ConstView view = call.readable(*initial->array(), type, out, InPlace::no);
      if (reverse && view.shape[axis] > 1) {
        view.data = static_cast<const char*>(view.data) +
                    (view.shape[axis] - 1) * view.strides[axis] * size_of(type);
        view.strides[axis] = -view.strides[axis];
      }
      operands.bind(role::initial, view);
    } else if (initial) {
      operands.bind(role::initial, *initial);
    }
    detail::AxisProblem problem = operands.fold_scan(operation, axis, reverse);
    if (offsets) {
      problem.segments = core::make_segments(
          call.readable(*offsets, offsets->dtype, out, InPlace::no), problem.axis.size, reverse);
    }
    return problem;
  }
};

void run_cumsum(Call& call, const ConstView& x, DType summed_as, const View& out,
                const Starts& starts, const CumsumOptions& options) {
  core::Operands operands(x.shape);
  // An input that has to be converted goes to the output, and is scanned there.
  const bool in_output = x.dtype != summed_as && summed_as == out.dtype && !options.include_initial;
  operands.bind(role::input,
                in_output ? ConstView(out) : call.readable(x, summed_as, out, InPlace::yes));
  // Folding reverses the input's steps. The extra step of the output comes before those.
  ConstView steps = out;
  if (options.include_initial && options.reverse) {
    steps.data = static_cast<char*>(out.data) + out.strides[starts.axis] * size_of(out.dtype);
  }
  operands.bind(role::output, steps);
  detail::AxisProblem problem = starts.fold(call, Operation::cumsum, operands, out);
  problem.exclusive = options.exclusive || options.include_initial;
  problem.include_total = options.include_initial;
  // Only now, since `initial` and `offsets` may have had to be copied out of the way.
  if (in_output) call.copy(call.readable(x, x.dtype, out, InPlace::yes), out);
  call.run(problem);
}

/// Checks the recurrence's coefficients, and gives the shape that they broadcast to.
Dims check_coefficients(const Input& a, const ConstView& b, DType out, std::optional<DType> dtype) {
  core::check_view("b", b);
  if (!is_float(out)) {
    throw DTypeError("the result's dtype is " + std::string(name_of(out)) +
                     ": linear_scan takes float16, bfloat16, float32 or float64");
  }
  core::check_kind("a", a, out);
  core::check_result_dtype("b", b.dtype, out, dtype);
  if (a.array() != nullptr) {
    core::check_view("a", *a.array());
    core::check_result_dtype("a", a.array()->dtype, out, dtype);
  }
  return broadcast_shape(core::shape_of(a), b.shape);
}

/// Binds both coefficients in one dtype: their own if `accepts` it, else the output's.
template <class Accepts>
void bind_coefficients(Call& call, core::Operands& operands, const Input& a, const ConstView& b,
                       const View& out, InPlace in_place, Accepts accepts) {
  const bool alike = a.array() == nullptr || a.array()->dtype == b.dtype;
  const DType type = alike && accepts(b.dtype) ? b.dtype : out.dtype;
  operands.bind(role::input, call.readable(b, type, out, in_place));
  if (a.array() != nullptr) {
    operands.bind(role::second, call.readable(*a.array(), type, out, in_place));
  } else {
    const auto real = [](auto value) { return static_cast<double>(std::real(value)); };
    operands.bind(role::second, Input(std::visit(real, a.scalar()->value)));
  }
}

}  // namespace

void cumsum(const Place& place, const ConstView& x, const View& out, const CumsumOptions& options) {
  core::check_view("x", x);
  core::check_output(out, cumsum_shape(x.shape, options));
  core::check_result_dtype("x", x.dtype, out.dtype, options.dtype);
  const ConstView input = at_least_vector(x);
  const View output = at_least_vector(out);
  const Starts starts(place, options, input.shape, out.dtype);
  if (core::is_empty(out.shape)) return;

  Call call(place);
  if (core::is_empty(x.shape)) {
    Input first = starts.initial.value_or(0);
    if (const ConstView* view = first.array()) {
      first = call.readable(*view, view->dtype, out, InPlace::no);
    }
    call.copy(first, output);
  } else if (input.shape[starts.axis] == 1 && !options.initial && !options.offsets &&
             !options.exclusive && !options.include_initial) {
    call.copy(call.readable(input, x.dtype, output, InPlace::yes), output);
  } else if (out.dtype == DType::boolean) {
    // A sum of bools is their "or": whether the count is not zero.
    const View counts = call.temporary(DType::int64, output.shape, output);
    run_cumsum(call, input, DType::boolean, counts, starts, options);
    call.copy(counts, output);
  } else {
    const DType summed_as = has_scan_kernel(x.dtype, out.dtype) ? x.dtype : out.dtype;
    run_cumsum(call, input, summed_as, output, starts, options);
  }
}

void linear_scan(const Place& place, const Input& a, const ConstView& b, const View& out,
                 const LinearScanOptions& options) {
  const Dims shape = check_coefficients(a, b, out.dtype, options.dtype);
  core::check_output(out, shape);
  const View output = at_least_vector(out);
  const Starts starts(place, options, output.shape, out.dtype);
  if (core::is_empty(shape)) return;

  Call call(place);
  core::Operands operands(output.shape);
  bind_coefficients(call, operands, a, b, out, InPlace::yes,
                    [&](DType type) { return has_scan_kernel(type, out.dtype); });
  operands.bind(role::output, ConstView(output));
  call.run(starts.fold(call, Operation::linear_scan, operands, output));
}

void linear_total(const Place& place, const Input& a, const ConstView& b, const View& out,
                  const LinearTotalOptions& options) {
  Dims shape = check_coefficients(a, b, out.dtype, DType::float64);
  if (shape.empty()) shape = {1};
  const int axis = core::resolve_axis(options.axis, shape.size());
  Dims expected = shape;
  expected.take(axis);
  expected.push_back(3);
  core::check_output(out, expected);
  if (core::is_empty(expected)) return;
  View maps = out;
  maps.shape.take(out.rank() - 1);
  if (maps.strides.take(out.rank() - 1) != 1) {
    throw std::invalid_argument("out has strides " + core::to_string(out.strides) +
                                ": the last must be 1");
  }

  Call call(place);
  if (shape[axis] == 0) {
    call.copy(0, out);
    call.copy(1, maps);
    return;
  }
  core::Operands operands(shape);
  bind_coefficients(call, operands, a, b, out, InPlace::no, is_float);
  operands.bind(role::output, ConstView(core::with_unit_dim(maps, axis)));
  call.run(operands.fold_reduction(Operation::linear_total, axis, options.reverse));
}

}  // namespace upsweep
