// Reads an upsweep._call.Call. Only exact types are taken: Python converts or refuses the rest.
#pragma once

#include <nanobind/nanobind.h>

#include "request.hpp"

namespace upsweep::python {

namespace nb = nanobind;

/// The members of a Call, in order.
enum class Field : std::uint8_t {
  operation,
  x,
  a,
  axis,
  dtype,
  out,
  initial,
  offsets,
  exclusive,
  reverse,
  include_initial,
  keepdims,
  count,
};

class Call {
 public:
  explicit Call(const nb::tuple& members);

  nb::handle operator[](Field field) const {
    return PyTuple_GET_ITEM(members_.ptr(), static_cast<int>(field));
  }
  [[nodiscard]] Operation operation() const;
  /// Reads the axes and the flags. False if one is of another type.
  bool read_options(Request& request) const;

 private:
  nb::handle members_;
};

/// A bool, a float, a complex, or an int that fits in 64 bits.
std::optional<Scalar> read_scalar(nb::handle object);

}  // namespace upsweep::python
