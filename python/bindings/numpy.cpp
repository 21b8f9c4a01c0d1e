// NumPy arrays, through NumPy's C API, which is looked up when the first array arrives.
#include "library.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace upsweep::python {
namespace {

class NumPy final : public Library {
 public:
  explicit NumPy(nb::handle adapter) : Library(adapter) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  }

  [[nodiscard]] bool owns(nb::handle object) const override {
    return PyArray_CheckExact(object.ptr());
  }

  bool describe(nb::handle object, Array& array) const override {
    auto* source = reinterpret_cast<PyArrayObject*>(object.ptr());
    const auto type = dtype_from(reinterpret_cast<PyObject*>(PyArray_DESCR(source)));
    if (!type) return false;
    array.view.data = PyArray_DATA(source);
    array.view.dtype = *type;
    for (int d = 0; d < PyArray_NDIM(source); ++d) {
      array.view.shape.push_back(PyArray_DIM(source, d));
      array.view.strides.push_back(PyArray_STRIDE(source, d));
    }
    array.writable = PyArray_ISWRITEABLE(source);
    return count_strides_in_elements(array.view);
  }

  [[nodiscard]] Layout layout(Operation /*operation*/) const override { return Layout::all_inputs; }

  nb::object allocate(View& view, int /*device*/) const override {
    Dims strides = view.strides;
    for (std::int64_t& stride : strides) stride *= size_of(view.dtype);
    auto* dtype = reinterpret_cast<PyArray_Descr*>(object_for(view.dtype).inc_ref().ptr());
    PyObject* array = PyArray_NewFromDescr(&PyArray_Type, dtype, view.rank(), view.shape.begin(),
                                           strides.begin(), nullptr, 0, nullptr);
    if (array == nullptr) throw nb::python_error();
    view.data = PyArray_DATA(reinterpret_cast<PyArrayObject*>(array));
    return nb::steal(array);
  }
};

}  // namespace

std::unique_ptr<Library> make_numpy(nb::handle adapter) { return std::make_unique<NumPy>(adapter); }

}  // namespace upsweep::python
