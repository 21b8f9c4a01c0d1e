// What the core hands to a back end: checked arguments, with shapes and strides folded.
//
// A back end never sees an empty array, a complex dtype, a pair of dtypes that dispatch.hpp does
// not list, or an output that overlaps an input other than by being that very input.
#pragma once

#include <cstdint>

#include "upsweep/detail/inline_vector.hpp"
#include "upsweep/detail/numbers.hpp"

namespace upsweep::detail {

/// Indices of a problem's operands.
namespace role {
inline constexpr int input = 0;   // x, the recurrence's b, or the first addend
inline constexpr int second = 1;  // the recurrence's a, or the second addend
inline constexpr int output = 2;
inline constexpr int initial = 3;
inline constexpr int count = 4;
}  // namespace role

/// One dimension, with each operand's stride along it in bytes.
struct Dim {
  std::int64_t size;
  std::int64_t stride[role::count];
};

inline constexpr Dim unit_dim{1, {}};

/// Dimensions longer than one, fastest first. Sizes fit in 63 bits, so there are never more.
using DimList = InlineVector<Dim, 64>;

/// An array, a scalar held by the host, or nothing.
struct Operand {
  /// Null for a scalar.
  char* data = nullptr;
  /// A scalar, as bool, int64, uint64 or float64, and its imaginary part at a byte offset of 8.
  std::uint64_t scalar[2] = {};
  DType dtype = DType::float64;
  bool present = false;

  template <class T>
  [[nodiscard]] UPSWEEP_INLINE T scalar_as(std::int64_t offset = 0) const {
    const std::uint64_t bits = offset == 0 ? scalar[0] : scalar[1];
    if (dtype == DType::float64) return convert<T>(bit_cast<double>(bits));
    if (dtype == DType::int64) return convert<T>(static_cast<std::int64_t>(bits));
    return convert<T>(bits);
  }

  /// The element at a byte offset, whether this is an array or a scalar.
  template <class T>
  [[nodiscard]] UPSWEEP_INLINE T load(std::int64_t offset) const {
    return data != nullptr ? load_as<T>(data + offset, dtype) : scalar_as<T>(offset);
  }
};

/// The segments of an axis, numbered in the direction of the scan.
struct Segments {
  /// Null if the axis is not segmented.
  const char* offsets = nullptr;
  std::int64_t stride = 0;
  std::int64_t count = 0;
  std::int64_t length = 0;
  bool wide = false;  // int64, not int32
  bool reverse = false;

  /// The offset at which a segment begins. `count` gives the end of the last.
  [[nodiscard]] UPSWEEP_INLINE const char* address(std::int64_t segment) const {
    return offsets + (reverse ? count - segment : segment) * stride;
  }

  /// The step of the scan that an offset stands for. A bad one wraps.
  [[nodiscard]] UPSWEEP_INLINE std::int64_t step_at(std::int64_t offset) const {
    return reverse ? static_cast<std::int64_t>(static_cast<std::uint64_t>(length) - offset)
                   : offset;
  }

  /// The step at which a segment begins.
  [[nodiscard]] UPSWEEP_INLINE std::int64_t begin(std::int64_t segment) const {
    return step_at(wide ? *reinterpret_cast<const std::int64_t*>(address(segment))
                        : *reinterpret_cast<const std::int32_t*>(address(segment)));
  }

  /// The last segment of [low, high] that begins at or before `step`: the one that holds it.
  [[nodiscard]] UPSWEEP_INLINE std::int64_t find(std::int64_t step, std::int64_t low,
                                                 std::int64_t high) const {
    while (low < high) {
      const std::int64_t middle = high - (high - low) / 2;
      if (begin(middle) <= step) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

enum class Operation : std::uint8_t { cumsum, sum, linear_scan, linear_total };

/// A scan or a reduction of many lines, folded to [outer..., axis, inner].
///
/// A reverse scan is a forward one with negated strides. Along `axis`, the strides of `initial`
/// and of a sum's output step from segment to segment.
struct AxisProblem {
  Operation operation = Operation::cumsum;
  /// linear_total's output elements are Affine. The second operand has the input's dtype, or is a
  /// float64 scalar.
  Operand operands[role::count];
  /// Its size is the input's length.
  Dim axis = unit_dim;
  /// The dimension along which lines lie closer together than their own steps do, in the input
  /// or failing that in a scan's output. Its size is one if there is none.
  Dim inner = unit_dim;
  DimList outer;
  Segments segments;
  /// Each step gets the sum before it. The first is `initial`, or +0.
  bool exclusive = false;
  /// The scan is exclusive, and its output has one more step, for the total.
  bool include_total = false;
};

/// The problem of one contiguous vector, for callers that bypass the core.
template <class T>
AxisProblem vector_problem(const T* input, T* output, std::int64_t count) {
  AxisProblem problem;
  problem.operands[role::input].data = reinterpret_cast<char*>(const_cast<T*>(input));
  problem.operands[role::output].data = reinterpret_cast<char*>(output);
  problem.axis.size = count;
  problem.axis.stride[role::input] = problem.axis.stride[role::output] = sizeof(T);
  return problem;
}

/// An elementwise problem: output = input + second, or output = input if there is no second.
/// Arrays are converted to the output's dtype first, and scalars to its Addend.
struct MapProblem {
  Operand operands[3];
  /// Sorted by the output's strides, which are positive. There is at least one.
  DimList dims;
};

}  // namespace upsweep::detail
