// Checks on arguments. Each throws an error that names the argument, what it was and what is
// allowed.
#pragma once

#include <string>

#include "upsweep/detail/problem.hpp"
#include "upsweep/upsweep.hpp"

namespace upsweep::core {

std::string to_string(const Dims& dims);

bool is_empty(const Dims& shape);

/// The axis as an index from the front. An array with no dimensions counts as having one.
int resolve_axis(std::optional<std::int64_t> axis, int rank);

/// One bit for each dimension that a sum runs over.
std::uint64_t resolve_axes(const SumOptions& options, int rank);

/// The number of segments that `offsets` describes.
std::int64_t segment_count(const ConstView& offsets);

/// The view is well formed: its sizes and its reach fit in 64 bits, and its data is aligned.
void check_view(const char* name, const ConstView& view);

/// `out` is well formed, has this shape and does not overlap itself.
void check_output(const View& out, const Dims& shape);

/// `out` is the `dtype` asked for or, if none was, holds the input.
void check_result_dtype(const char* name, DType input, DType out, std::optional<DType> dtype);

/// The value is an integer, or no higher a kind of number (float, complex) than the result.
void check_kind(const char* name, const Input& value, DType result);

void check_broadcasts(const char* name, const Dims& shape, const Dims& target);

/// The offsets' dtype and, on the CPU, their values. A GPU checks the values when it gets to them.
void check_offsets(const Place& place, const ConstView& offsets, std::int64_t length);

}  // namespace upsweep::core
