#include "cpu/strided.hpp"

#include <cstring>

#include "cpu/kernels.hpp"

namespace upsweep::cpu {
namespace {

using std::int64_t;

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

}  // namespace

void copy_grid(Grid from, Grid to, int64_t rows, int64_t columns, int size) {
  if (from.row_stride == size && to.column_stride == size &&
      std::min(rows, columns) * size >= square_bytes) {
    return kernels().transpose(size)({from.data, from.column_stride}, {to.data, to.row_stride},
                                     columns, rows);
  }
  // The inner loop goes along whichever dimension is long enough to pay for it.
  if (columns < 8 && rows > columns) {
    return copy_grid(transposed(from), transposed(to), columns, rows, size);
  }
  switch (size) {
    case 1: return copy_each<std::uint8_t>(from, to, rows, columns);
    case 2: return copy_each<std::uint16_t>(from, to, rows, columns);
    case 4: return copy_each<std::uint32_t>(from, to, rows, columns);
    default: return copy_each<std::uint64_t>(from, to, rows, columns);
  }
}

}  // namespace upsweep::cpu
