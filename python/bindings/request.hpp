// A call of any operation, as the interpreter and XLA both describe one.
#pragma once

#include <string_view>

#include "upsweep/upsweep.hpp"

namespace upsweep::python {

enum class Operation : std::uint8_t { cumsum, sum, add, linear_scan, linear_total };

Operation operation_named(std::string_view name);

/// The members are those of upsweep._call.Call.
struct Request {
  explicit Request(Operation operation) : operation(operation) {}

  Operation operation;
  /// The input. Operations of two call it b.
  std::optional<Input> x;
  std::optional<Input> a;
  std::optional<Input> initial;
  std::optional<Input> offsets;
  std::optional<Dims> axes;
  std::optional<DType> dtype;
  bool exclusive = false;
  bool reverse = false;
  bool include_initial = false;
  bool keepdims = false;
};

Dims result_shape(const Request& request);

/// The dtype of a recurrence that was given none: the narrowest float that holds its arrays.
DType recurrence_dtype(const Request& request);

void run(const Place& place, const Request& request, const View& out);

}  // namespace upsweep::python
