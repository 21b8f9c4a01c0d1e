#include "cpu/strided.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

namespace upsweep::cpu {
namespace {

using std::int64_t;

/// Transposes the square that 16-byte vectors make: each round interleaves its two halves.
template <class T, int... Lane>
void transpose_square(const char* from, int64_t from_stride, char* to, int64_t to_stride,
                      std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int side = sizeof...(Lane);
  using Vector [[gnu::vector_size(16)]] = T;
  Vector lines[side];
  (std::memcpy(&lines[Lane], from + Lane * from_stride, 16), ...);
#pragma GCC unroll 4
  for (int round = 1; round < side; round *= 2) {
    Vector next[side];
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      const Vector upper = lines[i];
      const Vector lower = lines[i + side / 2];
      next[2 * i] = __builtin_shufflevector(upper, lower, (Lane / 2 + Lane % 2 * side)...);
      next[2 * i + 1] =
          __builtin_shufflevector(upper, lower, ((side + Lane) / 2 + Lane % 2 * side)...);
    }
    ((lines[Lane] = next[Lane]), ...);
  }
  (std::memcpy(to + Lane * to_stride, &lines[Lane], 16), ...);
}

template <class T>
void copy_each(Grid from, Grid to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const char* source = from.data + row * from.row_stride;
    char* target = to.data + row * to.row_stride;
    if (to.column_stride == sizeof(T) && from.column_stride == sizeof(T)) {
      std::memcpy(target, source, columns * sizeof(T));
    } else if (to.column_stride == sizeof(T) && from.column_stride == 0) {
      T value;
      std::memcpy(&value, source, sizeof(T));
      for (int64_t i = 0; i < columns; ++i) std::memcpy(target + i * sizeof(T), &value, sizeof(T));
    } else if (to.column_stride == sizeof(T) && from.column_stride == -int64_t{sizeof(T)}) {
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(target + i * sizeof(T), source - i * sizeof(T), sizeof(T));
      }
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(target + i * to.column_stride, source + i * from.column_stride, sizeof(T));
      }
    }
  }
}

Grid transposed(Grid grid) { return {grid.data, grid.column_stride, grid.row_stride}; }

Grid corner(Grid grid, int64_t row, int64_t column) {
  grid.data += row * grid.row_stride + column * grid.column_stride;
  return grid;
}

template <class T>
void copy_elements(Grid from, Grid to, int64_t rows, int64_t columns) {
  constexpr int side = 16 / sizeof(T);
  if (from.row_stride != sizeof(T) || to.column_stride != sizeof(T) || rows < side ||
      columns < side) {
    // The inner loop goes along whichever dimension is long enough to pay for it.
    if (columns < 8 && rows > columns) {
      return copy_each<T>(transposed(from), transposed(to), columns, rows);
    }
    return copy_each<T>(from, to, rows, columns);
  }
  // The last square in each direction overlaps the one before it.
  for (int64_t column = 0; column < columns; column += side) {
    for (int64_t row = 0; row < rows; row += side) {
      const int64_t top = std::min(row, rows - side);
      const int64_t left = std::min(column, columns - side);
      transpose_square<T>(corner(from, top, left).data, from.column_stride,
                          corner(to, top, left).data, to.row_stride,
                          std::make_integer_sequence<int, side>{});
    }
  }
}

}  // namespace

void copy_grid(Grid from, Grid to, int64_t rows, int64_t columns, int size) {
  switch (size) {
    case 1: return copy_elements<std::uint8_t>(from, to, rows, columns);
    case 2: return copy_elements<std::uint16_t>(from, to, rows, columns);
    case 4: return copy_elements<std::uint32_t>(from, to, rows, columns);
    default: return copy_elements<std::uint64_t>(from, to, rows, columns);
  }
}

}  // namespace upsweep::cpu
