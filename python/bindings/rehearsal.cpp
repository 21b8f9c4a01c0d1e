#include "rehearsal.hpp"

namespace upsweep::python {
namespace {

DType read_dtype(nb::handle number) { return static_cast<DType>(nb::cast<int>(number)); }

/// A scalar as it is, or an array of zeros with `size` along each dimension.
std::optional<Input> stand_in(nb::handle object, std::int64_t size) {
  static constexpr std::complex<double> zero;
  if (object.is_none()) return std::nullopt;
  if (const auto scalar = read_scalar(object)) return Input(*scalar);
  Dims shape;
  for (int rank = nb::cast<int>(object[1]); rank > 0; --rank) shape.push_back(size);
  return Input(
      ConstView(static_cast<const void*>(&zero), read_dtype(nb::object(object[0])), shape));
}

}  // namespace

DType rehearse(const Call& call) {
  Request request(call.operation());
  if (!call.read_options(request)) throw nb::type_error("expected ints and bools as options");
  request.x = stand_in(call[Field::x], 0);
  request.a = stand_in(call[Field::a], 0);
  request.initial = stand_in(call[Field::initial], 1);
  request.offsets = stand_in(call[Field::offsets], 1);
  if (!call[Field::dtype].is_none()) request.dtype = read_dtype(call[Field::dtype]);

  DType type = DType::float64;
  if (!call[Field::out].is_none()) {
    type = read_dtype(call[Field::out]);
  } else if (request.dtype) {
    type = *request.dtype;
  } else if (request.operation == Operation::linear_scan) {
    type = recurrence_dtype(request);
  }
  // Each dimension of the result has at most one element, but for a last of two or three.
  std::complex<double> room[3];
  run(Cpu{}, request, View(static_cast<void*>(room), type, result_shape(request)));
  return type;
}

}  // namespace upsweep::python
