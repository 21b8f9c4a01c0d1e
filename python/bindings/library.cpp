#include "library.hpp"

#include <bit>

namespace upsweep::python {

Library::Library(nb::handle adapter)
    : codes_(nb::cast<nb::dict>(adapter.attr("DTYPES").attr("codes"))),
      dtypes_(nb::cast<nb::dict>(adapter.attr("DTYPES").attr("objects"))),
      promote_(adapter.attr("promote")) {}

DType Library::sum_dtype(DType input, bool /*on_gpu*/) const {
  if (is_float(input) || is_complex(input)) return input;
  return is_signed(input) || input == DType::boolean ? DType::int64 : DType::uint64;
}

Cuda Library::place(int /*device*/, Allocator& /*pool*/) const {
  throw std::logic_error("this library has no GPU arrays");
}

int Library::exchange_device(int device) const { return device; }

void Library::restore_device(int device) const { static_cast<void>(exchange_device(device)); }

std::optional<DType> Library::dtype_from(nb::handle object) const {
  for (int code = 0; code < dtype_count; ++code) {
    if (used_[code].is(object)) return static_cast<DType>(code);
  }
  PyObject* code = PyDict_GetItem(codes_.ptr(), object.ptr());
  if (code == nullptr) return std::nullopt;
  return static_cast<DType>(PyLong_AsLong(code));
}

nb::handle Library::object_for(DType type) const {
  const int code = static_cast<int>(type);
  if (!used_[code].is_valid()) used_[code] = nb::object(dtypes_[nb::int_(code)]).release();
  return used_[code];
}

bool count_strides_in_elements(View& view) {
  const unsigned size = size_of(view.dtype);
  std::uintptr_t misfit =
      reinterpret_cast<std::uintptr_t>(view.data) & (size_of(real_type(view.dtype)) - 1);
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape[d] > 1) misfit |= view.strides[d] & (size - 1);
    view.strides[d] >>= std::countr_zero(size);
  }
  return misfit == 0 || count_of(view.shape) == 0;
}

nb::object to_tuple(const Dims& dims) {
  nb::object tuple = nb::steal(PyTuple_New(dims.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int d = 0; d < dims.size(); ++d) {
    PyTuple_SET_ITEM(tuple.ptr(), d, nb::int_(dims[d]).release().ptr());
  }
  return tuple;
}

}  // namespace upsweep::python
