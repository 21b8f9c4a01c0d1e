// Plans an elementwise problem. Host code.
#pragma once

#include "upsweep/cuda/plan_staging.hpp"

namespace upsweep::gpu {

inline constexpr int max_map_dims = 8;

/// Elements that a thread of the strided kernel takes.
constexpr int map_width(int element_size) {
  return element_size == 1 ? 8 : chunk_bytes / element_size;
}

/// The strided kernel's plan. A thread takes a few neighbours along the first dimension, which are
/// aligned in the output. The `tiles` of that dimension count threads.
struct Mapping {
  std::uint32_t threads = 0;
  int rank = 0;
  /// Whether an input's bytes can be taken as the output's dtype.
  bool plain[2] = {};
  detail::Operand operands[3];
  TiledDim dims[max_map_dims];
};

enum class MapKernel : std::uint8_t { vectors, strided, tiles };

inline bool is_plain(const detail::MapProblem& problem, int operand) {
  const detail::Operand& input = problem.operands[operand];
  const DType output = problem.operands[role::output].dtype;
  return input.data != nullptr &&
         (input.dtype == output || (is_integer(input.dtype) && is_integer(output) &&
                                    size_of(input.dtype) == size_of(output)));
}

/// A dimension along which an input is contiguous although the output is not, or else zero.
inline int crossing_dim(const detail::MapProblem& problem) {
  const int size = size_of(problem.operands[role::output].dtype);
  for (const int operand : {role::input, role::second}) {
    if (std::abs(problem.dims[0].stride[operand]) <= size) continue;
    for (int d = 1; d < problem.dims.size(); ++d) {
      if (std::abs(problem.dims[d].stride[operand]) == size) return d;
    }
  }
  return 0;
}

/// Whether an operand is one aligned vector or, if `repeats`, one aligned row that every row
/// shares.
inline bool is_vector(const detail::MapProblem& problem, int operand, bool repeats = false) {
  const int size = size_of(problem.operands[role::output].dtype);
  const detail::DimList& dims = problem.dims;
  const std::int64_t row = dims[0].size * size;
  const bool rows_follow =
      dims.size() == 1 || (dims.size() == 2 && row % chunk_bytes == 0 &&
                           row / chunk_bytes * dims[1].size < std::int64_t{1} << 31 &&
                           dims[1].stride[operand] == (repeats ? 0 : row));
  return rows_follow && dims[0].stride[operand] == size &&
         reinterpret_cast<std::uintptr_t>(problem.operands[operand].data) % chunk_bytes == 0;
}

inline MapKernel choose_kernel(const detail::MapProblem& problem) {
  if (!is_plain(problem, role::input) || !is_plain(problem, role::second))
    return MapKernel::strided;
  if (is_vector(problem, role::output) && is_vector(problem, role::input) &&
      is_vector(problem, role::second, true)) {
    return MapKernel::vectors;
  }
  const int width = map_width(size_of(problem.operands[role::output].dtype));
  const bool ragged =
      problem.dims[0].size < std::int64_t{16} * width && problem.dims[0].size % width != 0;
  return problem.dims.size() > 1 && (ragged || crossing_dim(problem) != 0) ? MapKernel::tiles
                                                                           : MapKernel::strided;
}

/// The problem as a scan for the tile kernel: columns along the output, and steps across it.
inline detail::AxisProblem as_scan(const detail::MapProblem& problem) {
  detail::AxisProblem scan;
  std::copy_n(problem.operands, role::initial, scan.operands);
  scan.outer = problem.dims;
  scan.axis = scan.outer.take(std::max(crossing_dim(problem), 1));
  scan.inner = scan.outer.take(0);
  return scan;
}

/// Threads along the first dimension. Rows that may start within a thread's share need one more.
inline std::int64_t row_threads(const detail::MapProblem& problem) {
  const detail::Operand& output = problem.operands[role::output];
  const int size = size_of(output.dtype);
  auto starts = reinterpret_cast<std::int64_t>(output.data);
  for (int d = 1; d < problem.dims.size(); ++d) starts |= problem.dims[d].stride[role::output];
  const int width = map_width(size);
  return ceil_div(problem.dims[0].size + (starts % (width * size) == 0 ? 0 : width - 1), width);
}

inline bool fits_one_mapping(const detail::MapProblem& problem) {
  std::int64_t threads = row_threads(problem);
  for (int d = 1; d < problem.dims.size(); ++d) threads *= problem.dims[d].size;
  return problem.dims.size() <= max_map_dims && threads < std::int64_t{1} << 31;
}

inline Mapping plan_mapping(const detail::MapProblem& problem) {
  Mapping mapping;
  mapping.threads = 1;
  mapping.rank = problem.dims.size();
  std::copy_n(problem.operands, role::initial, mapping.operands);
  for (const int operand : {role::input, role::second}) {
    mapping.plain[operand] = is_plain(problem, operand);
  }
  for (int d = 0; d < mapping.rank; ++d) {
    static_cast<detail::Dim&>(mapping.dims[d]) = problem.dims[d];
    mapping.dims[d].tiles = Divisor(d == 0 ? row_threads(problem) : problem.dims[d].size);
    mapping.threads *= mapping.dims[d].tiles.value;
  }
  return mapping;
}

}  // namespace upsweep::gpu
