// add: from arguments to a problem.
#include "core/call.hpp"
#include "core/check.hpp"
#include "core/fold.hpp"

namespace upsweep {
namespace {

void check_addend(const char* name, const Input& addend, DType out, std::optional<DType> dtype) {
  if (const ConstView* view = addend.array()) {
    core::check_view(name, *view);
    core::check_result_dtype(name, view->dtype, dtype.value_or(out), dtype);
  } else {
    core::check_kind(name, addend, dtype.value_or(out));
  }
}

void bind_addend(core::Call& call, core::Operands& operands, int role, const Input& addend,
                 const View& out) {
  const ConstView* view = addend.array();
  if (view == nullptr) return operands.bind(role, addend);
  // Kernels convert between real dtypes as they read. Only a real array in a complex sum is copied.
  const DType type = is_complex(out.dtype) && !is_complex(view->dtype) ? out.dtype : view->dtype;
  operands.bind(role, call.readable(*view, type, out, core::InPlace::yes));
}

}  // namespace

void add(const Place& place, const Input& a, const Input& b, const View& out,
         const AddOptions& options) {
  check_addend("a", a, out.dtype, options.dtype);
  check_addend("b", b, out.dtype, options.dtype);
  core::check_output(out, broadcast_shape(core::shape_of(a), core::shape_of(b)));
  if (options.dtype) core::check_result_dtype("the sum", *options.dtype, out.dtype, std::nullopt);
  if (core::is_empty(out.shape)) return;

  core::Call call(place);
  core::Operands operands(out.shape);
  bind_addend(call, operands, detail::role::input, a, out);
  bind_addend(call, operands, detail::role::second, b, out);
  operands.bind(detail::role::output, ConstView(out));
  call.run(operands.fold_map());
}

}  // namespace upsweep
