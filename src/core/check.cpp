#include "core/check.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/fold.hpp"

namespace upsweep::core {
namespace {

std::string to_string(DType type) { return std::string(name_of(type)); }

int kind_of(DType type) {
  if (is_complex(type)) return 3;
  return is_float(type) ? 2 : static_cast<int>(is_integer(type));
}

/// Slices and permutations of an array all pass: taken by rising stride, each dimension steps over
/// everything that the ones before it reach.
bool may_overlap_itself(const View& view) {
  std::int64_t reach = 0;
  for (const std::int64_t d : by_rising_stride(view)) {
    const std::int64_t size = view.shape[static_cast<int>(d)];
    const std::int64_t stride = std::abs(view.strides[static_cast<int>(d)]);
    if (stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

}  // namespace

std::string to_string(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "(" + text + (dims.size() == 1 ? ",)" : ")");
}

bool is_empty(const Dims& shape) { return std::find(shape.begin(), shape.end(), 0) != shape.end(); }

int resolve_axis(std::optional<std::int64_t> axis, int rank) {
  if (!axis && rank > 1) {
    throw std::invalid_argument("axis must be given for an array of " + std::to_string(rank) +
                                " dimensions");
  }
  const std::int64_t index = axis.value_or(0);
  const int count = std::max(rank, 1);
  if (index < -count || index >= count) {
    throw std::out_of_range("axis " + std::to_string(index) + " is out of range for an array of " +
                            std::to_string(rank) + " dimensions: it must be from " +
                            std::to_string(-count) + " to " + std::to_string(count - 1));
  }
  return static_cast<int>(index < 0 ? index + count : index);
}

std::uint64_t resolve_axes(const SumOptions& options, int rank) {
  if (options.offsets && (rank == 0 || (options.axes ? options.axes->size() : rank) != 1)) {
    throw std::invalid_argument("offsets needs exactly one axis to sum over, of an array of " +
                                std::to_string(rank) + " dimensions");
  }
  if (!options.axes) return ~std::uint64_t{0};
  std::uint64_t mask = 0;
  for (const std::int64_t axis : *options.axes) {
    const std::uint64_t bit = std::uint64_t{1} << resolve_axis(axis, rank);
    if ((mask & bit) != 0) {
      throw std::invalid_argument("axis " + to_string(*options.axes) +
                                  " names a dimension twice: each may appear once");
    }
    mask |= bit;
  }
  return mask;
}

std::int64_t segment_count(const ConstView& offsets) {
  if (offsets.rank() != 1 || offsets.shape[0] < 1) {
    throw std::invalid_argument("offsets has shape " + to_string(offsets.shape) +
                                ": it must be a vector of at least one position");
  }
  if (offsets.shape[0] > std::int64_t{1} << 31) {
    throw std::invalid_argument("offsets has shape " + to_string(offsets.shape) +
                                ": it may have at most 2^31 positions");
  }
  return offsets.shape[0] - 1;
}

void check_view(const char* name, const ConstView& view) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument(std::string(name) + " has shape " + to_string(view.shape) +
                                " and strides " + to_string(view.strides) + ": " + why);
  };
  if (view.dtype > DType::complex128) throw DTypeError(std::string(name) + " has no known dtype");
  if (view.strides.size() != view.rank()) refuse("it must have one stride for each dimension");
  // Counted in bytes of the widest dtype, so that no conversion overflows later.
  constexpr std::int64_t limit = std::int64_t{1} << 58;
  std::int64_t count = 1;
  std::int64_t reach = 0;
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape[d] < 0) refuse("sizes must not be negative");
    if (view.shape[d] <= 1) continue;
    std::int64_t span = 0;
    if (__builtin_mul_overflow(count, view.shape[d], &count) || count > limit ||
        __builtin_mul_overflow(view.shape[d] - 1, view.strides[d], &span) || span < -limit ||
        span > limit || (reach += std::abs(span)) > limit) {
      refuse("an array may hold and span at most 2^58 elements");
    }
  }
  if (is_empty(view.shape)) return;
  if (view.data == nullptr) refuse("its data must not be null");
  const int alignment = size_of(real_type(view.dtype));
  if ((reinterpret_cast<std::uintptr_t>(view.data) & (alignment - 1)) != 0) {
    refuse("its data must be aligned to " + std::to_string(alignment) + " bytes");
  }
}

void check_output(const View& out, const Dims& shape) {
  if (out.shape != shape) {
    throw std::invalid_argument("out has shape " + to_string(out.shape) +
                                ": it must have the result's, " + to_string(shape));
  }
  check_view("out", out);
  if (!is_empty(shape) && may_overlap_itself(out)) {
    throw std::invalid_argument("out has shape " + to_string(shape) + " and strides " +
                                to_string(out.strides) +
                                ", which overlap or interleave: each element needs its own memory");
  }
}

void check_result_dtype(const char* name, DType input, DType out, std::optional<DType> dtype) {
  if (dtype && *dtype != out) {
    throw DTypeError("out is " + to_string(out) + " and dtype is " + to_string(*dtype) +
                     ": they must match");
  }
  if (is_complex(input) && !is_complex(out)) {
    throw DTypeError(std::string(name) + " is " + to_string(input) +
                     ", so the result's dtype must be complex, not " + to_string(out));
  }
  if (!dtype && !holds(out, input)) {
    throw DTypeError("out is " + to_string(out) + ", which cannot hold " + name + "'s " +
                     to_string(input) + ": it must be at least as wide");
  }
}

void check_kind(const char* name, const Input& value, DType result) {
  const DType type = dtype_of_input(value);
  if (kind_of(type) > std::max(kind_of(result), 1)) {
    throw DTypeError(std::string(name) + " is " + to_string(type) + ", but the result is " +
                     to_string(result) + ": it must be " +
                     (is_float(result) ? "a real number" : "an integer"));
  }
}

void check_broadcasts(const char* name, const Dims& shape, const Dims& target) {
  const int missing = target.size() - shape.size();
  bool fits = missing >= 0;
  for (int d = 0; fits && d < shape.size(); ++d) {
    fits = shape[d] == 1 || shape[d] == target[d + missing];
  }
  if (!fits) {
    throw std::invalid_argument(std::string(name) + " has shape " + to_string(shape) +
                                ": it must broadcast to " + to_string(target));
  }
}

void check_offsets(const Place& place, const ConstView& offsets, std::int64_t length) {
  if (segment_count(offsets) == 0 && length > 0) {
    throw std::invalid_argument("offsets has one position: it needs at least 0 and the length, " +
                                std::to_string(length));
  }
  check_view("offsets", offsets);
  if (offsets.dtype != DType::int32 && offsets.dtype != DType::int64) {
    throw DTypeError("offsets is " + to_string(offsets.dtype) + ": it must be int32 or int64");
  }
  if (!std::holds_alternative<Cpu>(place)) return;
  const detail::Segments segments = make_segments(offsets, length, false);
  const auto refuse = [&](std::int64_t index) {
    throw std::invalid_argument(
        "offsets[" + std::to_string(index) + "] is " + std::to_string(segments.begin(index)) +
        ": offsets must start at 0, never fall, and end at the axis length, " +
        std::to_string(length));
  };
  if (segments.begin(0) != 0) refuse(0);
  for (std::int64_t i = 1; i <= segments.count; ++i) {
    if (segments.begin(i) < segments.begin(i - 1)) refuse(i);
  }
  if (segments.begin(segments.count) != length) refuse(segments.count);
}

}  // namespace upsweep::core
