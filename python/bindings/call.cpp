#include "call.hpp"

namespace upsweep::python {
namespace {

bool read_axis(nb::handle object, Dims& axes) {
  if (!PyLong_CheckExact(object.ptr())) return false;
  int overflow = 0;
  axes.push_back(PyLong_AsLongLongAndOverflow(object.ptr(), &overflow));
  return overflow == 0;
}

bool read_flag(nb::handle object, bool& flag) {
  flag = object.ptr() == Py_True;
  return PyBool_Check(object.ptr());
}

}  // namespace

Call::Call(const nb::tuple& members) : members_(members) {
  if (members.size() != static_cast<std::size_t>(Field::count)) {
    throw nb::type_error("expected the members of an upsweep._call.Call");
  }
}

Operation Call::operation() const {
  Py_ssize_t length = 0;
  const char* name = PyUnicode_AsUTF8AndSize((*this)[Field::operation].ptr(), &length);
  if (name == nullptr) throw nb::python_error();
  return operation_named({name, static_cast<std::size_t>(length)});
}

bool Call::read_options(Request& request) const {
  const nb::handle axis = (*this)[Field::axis];
  const bool is_scan = request.operation != Operation::sum && request.operation != Operation::add;
  if (!is_scan && PyTuple_CheckExact(axis.ptr())) {
    Dims& axes = request.axes.emplace();
    for (const nb::handle one : nb::borrow<nb::tuple>(axis)) {
      if (!read_axis(one, axes)) return false;
    }
  } else if (!axis.is_none() && !read_axis(axis, request.axes.emplace())) {
    return false;
  }
  return read_flag((*this)[Field::exclusive], request.exclusive) &&
         read_flag((*this)[Field::reverse], request.reverse) &&
         read_flag((*this)[Field::include_initial], request.include_initial) &&
         read_flag((*this)[Field::keepdims], request.keepdims);
}

std::optional<Scalar> read_scalar(nb::handle object) {
  PyObject* value = object.ptr();
  if (PyBool_Check(value)) return value == Py_True;
  if (PyFloat_CheckExact(value)) return PyFloat_AS_DOUBLE(value);
  if (PyComplex_CheckExact(value)) {
    return std::complex(PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value));
  }
  if (!PyLong_CheckExact(value)) return std::nullopt;
  if (std::int64_t number = 0; nb::try_cast(object, number)) return number;
  if (std::uint64_t number = 0; nb::try_cast(object, number)) return number;
  return std::nullopt;
}

}  // namespace upsweep::python
