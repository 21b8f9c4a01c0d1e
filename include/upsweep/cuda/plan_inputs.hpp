// What every plan is made from, beside the problem. Host code.
#pragma once

#include <limits>
#include <stdexcept>

#include "upsweep/cuda/tiling.hpp"

namespace upsweep::gpu {

enum class Kernel : std::uint8_t {
  scan,
  reduction,
  /// A reduction whose operator allows any order of steps.
  commutative_reduction,
  /// A scan whose steps do not depend on each other.
  elementwise,
};

/// What a plan needs to know of the kernel and its operator. Sizes are in bytes.
struct KernelTraits {
  Kernel kernel;
  int input_size;
  int output_size;
  int state_size;

  [[nodiscard]] bool writes_steps() const {
    return kernel == Kernel::scan || kernel == Kernel::elementwise;
  }
  [[nodiscard]] bool widens() const { return writes_steps() && input_size != output_size; }

  template <class Operator>
  static constexpr KernelTraits of(Kernel kernel) {
    return {kernel, sizeof(typename Operator::Input), sizeof(typename Operator::Output),
            sizeof(typename Operator::State)};
  }
};

struct Chip {
  int multiprocessors;
  /// The most dynamic shared memory that one block may have.
  int shared_bytes;
};

inline std::uint32_t checked_blocks(std::int64_t count) {
  if (count > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("the array has too many pieces for one launch: 2^31 or more");
  }
  return static_cast<std::uint32_t>(count);
}

inline std::int64_t row_count(const detail::AxisProblem& problem) {
  std::int64_t count = 1;
  for (const detail::Dim& outer : problem.outer) count *= outer.size;
  return count;
}

/// Whether an operand's rows, and their pieces of `piece_bytes`, all start on a multiple of
/// `alignment`, which is a power of two.
inline bool pieces_start_aligned(const detail::AxisProblem& problem, int operand,
                                 std::int64_t piece_bytes, int alignment) {
  auto starts = reinterpret_cast<std::int64_t>(problem.operands[operand].data) | piece_bytes |
                problem.axis.stride[operand];
  for (const detail::Dim& outer : problem.outer) starts |= outer.stride[operand];
  return starts % alignment == 0;
}

}  // namespace upsweep::gpu
