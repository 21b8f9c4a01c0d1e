#include "request.hpp"

namespace upsweep::python {
namespace {

const ConstView& array_of(const std::optional<Input>& input) { return std::get<ConstView>(*input); }

Dims shape_of(const Input& input) {
  return input.array() != nullptr ? input.array()->shape : Dims{};
}

std::optional<std::int64_t> scan_axis(const Request& request) {
  return request.axes ? std::optional((*request.axes)[0]) : std::nullopt;
}

std::optional<ConstView> offsets_of(const Request& request) {
  if (!request.offsets) return std::nullopt;
  return array_of(request.offsets);
}

CumsumOptions cumsum_options(const Request& request) {
  return {.axis = scan_axis(request),
          .dtype = request.dtype,
          .exclusive = request.exclusive,
          .reverse = request.reverse,
          .include_initial = request.include_initial,
          .initial = request.initial,
          .offsets = offsets_of(request)};
}

SumOptions sum_options(const Request& request) {
  return {.axes = request.axes,
          .dtype = request.dtype,
          .keepdims = request.keepdims,
          .offsets = offsets_of(request)};
}

}  // namespace

Operation operation_named(std::string_view name) {
  if (name == "cumsum") return Operation::cumsum;
  if (name == "sum") return Operation::sum;
  if (name == "add") return Operation::add;
  if (name == "linear_scan") return Operation::linear_scan;
  if (name == "linear_total") return Operation::linear_total;
  throw std::invalid_argument("there is no operation named " + std::string(name));
}

Dims result_shape(const Request& request) {
  if (request.operation == Operation::cumsum) {
    return cumsum_shape(array_of(request.x).shape, cumsum_options(request));
  }
  if (request.operation == Operation::sum) {
    return sum_shape(array_of(request.x).shape, sum_options(request));
  }
  Dims shape = broadcast_shape(shape_of(*request.a), shape_of(*request.x));
  if (request.operation == Operation::linear_total) {
    shape = sum_shape(shape, {.axes = request.axes});
    shape.push_back(3);
  }
  return shape;
}

DType recurrence_dtype(const Request& request) {
  const DType b = array_of(request.x).dtype;
  if (!is_float(b)) {
    throw DTypeError("b is " + std::string(name_of(b)) +
                     ": linear_scan takes float16, bfloat16, float32 or float64, unless dtype "
                     "names one to convert it to");
  }
  const DType a = request.a->array() != nullptr ? request.a->array()->dtype : b;
  for (const DType type : {b, a, DType::float32}) {
    if (is_float(type) && holds(type, a) && holds(type, b)) return type;
  }
  return DType::float64;
}

void run(const Place& place, const Request& request, const View& out) {
  switch (request.operation) {
    case Operation::cumsum: return cumsum(place, array_of(request.x), out, cumsum_options(request));
    case Operation::sum: return sum(place, array_of(request.x), out, sum_options(request));
    case Operation::add: return add(place, *request.a, *request.x, out, {.dtype = request.dtype});
    case Operation::linear_scan:
      return linear_scan(place, *request.a, array_of(request.x), out,
                         {.axis = scan_axis(request),
                          .dtype = request.dtype,
                          .reverse = request.reverse,
                          .initial = request.initial,
                          .offsets = offsets_of(request)});
    case Operation::linear_total:
      return linear_total(place, *request.a, array_of(request.x), out,
                          {.axis = scan_axis(request), .reverse = request.reverse});
  }
}

}  // namespace upsweep::python
