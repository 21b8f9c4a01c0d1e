// Walking and copying arrays with any strides.
#pragma once

#include <algorithm>
#include <array>

#include "upsweep/detail/problem.hpp"

namespace upsweep::cpu {

/// Each operand's distance in bytes from its first element.
using Offsets = std::array<std::int64_t, detail::role::count>;

inline void advance(Offsets& offsets, const detail::Dim& dim, std::int64_t steps) {
  for (int operand = 0; operand < detail::role::count; ++operand) {
    offsets[operand] += steps * dim.stride[operand];
  }
}

inline std::int64_t ceiling_divide(std::int64_t count, std::int64_t size) {
  return count <= size ? 1 : (count + size - 1) / size;
}

/// A dimension cut into pieces of one size, but for the last.
struct Cut {
  detail::Dim dim = detail::unit_dim;
  std::int64_t piece = 1;
  std::int64_t count = 1;

  Cut() = default;
  Cut(const detail::Dim& dim, std::int64_t most)
      : dim(dim),
        piece(std::clamp<std::int64_t>(most, 1, dim.size)),
        count(ceiling_divide(dim.size, piece)) {}

  /// Takes this dimension's digit off `index`, moves to that piece, and gives its size.
  std::int64_t enter(std::int64_t& index, Offsets& offsets) const {
    if (count == 1) return piece;
    const std::int64_t first = index % count * piece;
    index /= count;
    advance(offsets, dim, first);
    return std::min(piece, dim.size - first);
  }
};

/// Moves to the element of `dims` that has this index, counting the first dimension fastest.
inline void enter(const detail::DimList& dims, std::int64_t index, Offsets& offsets) {
  for (const detail::Dim& dim : dims) {
    advance(offsets, dim, index % dim.size);
    index /= dim.size;
  }
}

inline std::int64_t count_of(const detail::DimList& dims) {
  std::int64_t count = 1;
  for (const detail::Dim& dim : dims) count *= dim.size;
  return count;
}

/// A matrix in memory, with strides in bytes.
struct Grid {
  char* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  /// Whether the elements follow one another in row-major order.
  [[nodiscard]] bool is_dense(std::int64_t rows, std::int64_t columns, std::int64_t size) const {
    return (columns == 1 || column_stride == size) && (rows == 1 || row_stride == columns * size);
  }
};

inline Grid transposed(Grid grid) { return {grid.data, grid.column_stride, grid.row_stride}; }

inline Grid corner(Grid grid, std::int64_t row, std::int64_t column) {
  grid.data += row * grid.row_stride + column * grid.column_stride;
  return grid;
}

/// Copies elements of 1, 2, 4 or 8 bytes. Dense columns go to dense rows by a TransposeKernel.
void copy_grid(Grid from, Grid to, std::int64_t rows, std::int64_t columns, int size);

/// Whether to write an output past the cache, which saves reading it first. It must be too large to
/// stay there, and its pieces long enough to fill whole cache lines.
inline bool is_worth_streaming(std::int64_t output_bytes, std::int64_t piece_bytes) {
  return output_bytes >= (32 << 20) && piece_bytes >= 1024;
}

inline bool is_aligned_to_stream(std::int64_t bytes) { return bytes % 16 == 0; }

}  // namespace upsweep::cpu
