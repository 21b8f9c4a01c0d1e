// The memory of a new result: its layout and its pages.
#pragma once

#include <cstddef>

#include "request.hpp"

namespace upsweep::python {

/// How a library orders the dimensions of a result in memory.
enum class Layout : std::uint8_t {
  row_major,
  /// As the inputs do. Where they disagree, the first decides.
  first_input,
  /// As the inputs do. Where they disagree, row-major.
  all_inputs,
};

/// The strides of a dense result of this shape.
Dims result_strides(const Request& request, const Dims& shape, Layout layout);

/// The number of elements in an array of this shape.
std::size_t count_of(const Dims& shape);

/// Asks for huge pages behind a large block of host memory that is about to be written for the
/// first time. Faulting it in by small pages takes longer than the operation itself.
void prefer_huge_pages(void* data, std::size_t bytes);

}  // namespace upsweep::python
