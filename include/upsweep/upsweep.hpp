// Prefix sums, sums, additions and linear recurrences. docs/cpp.md is the manual.
//
// Every operation checks its arguments before it writes anything. The result has the dtype of
// `out`, which must hold the inputs' dtypes unless the `dtype` option names it.
#pragma once

#include <optional>
#include <string>

#include "upsweep/dtype.hpp"
#include "upsweep/error.hpp"
#include "upsweep/place.hpp"
#include "upsweep/view.hpp"

namespace upsweep {

struct CumsumOptions {
  /// Negative counts from the end. Needed above one dimension.
  std::optional<std::int64_t> axis{};
  /// Converts the input to this dtype first, even if that narrows it. Must be `out`'s.
  std::optional<DType> dtype{};
  /// Position i holds the sum of what comes before it.
  bool exclusive = false;
  /// Runs from the end; positions stay where they are.
  bool reverse = false;
  /// The axis grows by one, to hold the starting value as well.
  bool include_initial = false;
  /// The starting value. An array broadcasts to the result without its axis or, given `offsets`,
  /// with the axis replaced by the segment count.
  std::optional<Input> initial{};
  /// S + 1 non-decreasing int32 or int64 positions from 0 to the axis length. The scan restarts
  /// at each.
  std::optional<ConstView> offsets{};
};

struct SumOptions {
  /// The axes to sum over. Unset means all of them.
  std::optional<Dims> axes{};
  std::optional<DType> dtype{};
  /// Keeps the summed axes, with length one.
  bool keepdims = false;
  /// Gives one total for each segment of the only axis summed.
  std::optional<ConstView> offsets{};
};

struct AddOptions {
  /// The dtype that the operands promote to, where that narrows one. `out` must hold it.
  std::optional<DType> dtype{};
};

/// The members mean what they do in CumsumOptions.
struct LinearScanOptions {
  std::optional<std::int64_t> axis{};
  std::optional<DType> dtype{};
  bool reverse = false;
  std::optional<Input> initial{};
  std::optional<ConstView> offsets{};
};

struct LinearTotalOptions {
  std::optional<std::int64_t> axis{};
  bool reverse = false;
};

/// Running sums of `x` along an axis.
void cumsum(const Place& place, const ConstView& x, const View& out,
            const CumsumOptions& options = {});

/// Sums of `x` over some of its axes.
void sum(const Place& place, const ConstView& x, const View& out, const SumOptions& options = {});

/// a + b, with broadcasting.
void add(const Place& place, const Input& a, const Input& b, const View& out,
         const AddOptions& options = {});

/// h[t] = a[t] * h[t - 1] + b[t] along an axis, with `a` and `b` broadcast against each other.
void linear_scan(const Place& place, const Input& a, const ConstView& b, const View& out,
                 const LinearScanOptions& options = {});

/// What the whole of a linear_scan does to its starting value, for joining the shards of a longer
/// one: h becomes ldexp(mantissa * h, exponent) + offset. `out` is float64, and has the scan's
/// shape without the axis, then a contiguous dimension for (mantissa, exponent, offset).
void linear_total(const Place& place, const Input& a, const ConstView& b, const View& out,
                  const LinearTotalOptions& options = {});

/// The shape that `out` must have. These read only the shapes of their arguments.
Dims cumsum_shape(const Dims& x, const CumsumOptions& options = {});
Dims sum_shape(const Dims& x, const SumOptions& options = {});
Dims broadcast_shape(const Dims& a, const Dims& b);

struct Info {
  std::string version;
  /// The vector instructions in use, and the threads available.
  std::string cpu_instructions;
  int cpu_threads = 0;
  /// The CUDA version and architectures built in. Empty in a build without CUDA.
  std::string cuda_build;
  /// The current GPU. Empty if there is none, or no driver.
  std::string gpu;
};

Info info();

}  // namespace upsweep
