// The shapes of results.
#include <algorithm>
#include <limits>

#include "core/check.hpp"

namespace upsweep {

Dims cumsum_shape(const Dims& x, const CumsumOptions& options) {
  const int axis = core::resolve_axis(options.axis, x.size());
  if (!options.include_initial) return x;
  if (options.exclusive || options.offsets) {
    throw std::invalid_argument(std::string("include_initial cannot be combined with ") +
                                (options.exclusive ? "exclusive" : "offsets"));
  }
  if (x.empty()) return {2};
  Dims shape = x;
  // A length at the very limit stays there, to be refused with the other oversized ones.
  shape[axis] = std::min(x[axis], std::numeric_limits<std::int64_t>::max() - 1) + 1;
  return shape;
}

Dims sum_shape(const Dims& x, const SumOptions& options) {
  const std::uint64_t summed = core::resolve_axes(options, x.size());
  Dims shape;
  for (int d = 0; d < x.size(); ++d) {
    if ((summed >> d & 1) == 0) {
      shape.push_back(x[d]);
    } else if (options.offsets) {
      shape.push_back(core::segment_count(*options.offsets));
    } else if (options.keepdims) {
      shape.push_back(1);
    }
  }
  return shape;
}

Dims broadcast_shape(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int d = 0; d < shorter.size(); ++d) {
    std::int64_t& size = shape[d + shape.size() - shorter.size()];
    if (size != 1 && shorter[d] != 1 && size != shorter[d]) {
      throw std::invalid_argument("a has shape " + core::to_string(a) + " and b has shape " +
                                  core::to_string(b) + ": they must broadcast together");
    }
    if (size == 1) size = shorter[d];
  }
  return shape;
}

}  // namespace upsweep
