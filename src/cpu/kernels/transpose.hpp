// Transposing a matrix in the cache. Each 16 bytes of a few vectors make one square, since no
// shuffle is cheaper than one that stays within them.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/kernels/vector.hpp"

namespace upsweep::cpu {
namespace {

/// A vector of one line from each of `Squares` squares, which lie `stride` bytes apart.
template <class T, int Squares>
UPSWEEP_INLINE auto load_lines(const char* address, int64_t stride) {
  constexpr int lanes = Squares * square_bytes / sizeof(T);
  if constexpr (Squares > 1) {
    if (stride != square_bytes) {
      const auto low = untyped(load_lines<T, Squares / 2>(address, stride));
      const auto high = untyped(load_lines<T, Squares / 2>(address + Squares / 2 * stride, stride));
      return reinterpret_cast<Stored<T, lanes>>(
          shuffle<2 * Squares, [](int lane) { return lane; }>(low, high));
    }
  }
  return load_dense<T, lanes>(address);
}

/// The source of a lane that interleaves one half of each square's line in two vectors.
template <int Side, int Lanes, int Half>
constexpr int interleaved(int lane) {
  return lane % 2 * Lanes + lane / Side * Side + (Half * Side + lane % Side) / 2;
}

/// Transposes several squares, whose first lines are `from_step` and `to_step` bytes apart.
template <class T, int Squares>
UPSWEEP_INLINE void transpose_squares(Rows from, int64_t from_step, Rows to, int64_t to_step) {
  constexpr int side = square_bytes / sizeof(T);
  constexpr int lanes = Squares * side;
  Stored<T, lanes> lines[side];
  unrolled<side>([&](int i) UPSWEEP_INLINE_LAMBDA {
    lines[i] = load_lines<T, Squares>(from.data + i * from.stride, from_step);
  });
  // Each round interleaves the upper half of a square with the lower.
#pragma GCC unroll 4
  for (int round = 1; round < side; round *= 2) {
    Stored<T, lanes> next[side];
    unrolled<side / 2>([&](int i) UPSWEEP_INLINE_LAMBDA {
      next[2 * i] = shuffle<lanes, interleaved<side, lanes, 0>>(lines[i], lines[i + side / 2]);
      next[2 * i + 1] = shuffle<lanes, interleaved<side, lanes, 1>>(lines[i], lines[i + side / 2]);
    });
    unrolled<side>([&](int i) UPSWEEP_INLINE_LAMBDA { lines[i] = next[i]; });
  }
  if (to_step == square_bytes) {
    return unrolled<side>([&](int i) UPSWEEP_INLINE_LAMBDA {
      store_dense<T, lanes>(to.data + i * to.stride, lines[i], false);
    });
  }
  unrolled<Squares>([&](auto square) UPSWEEP_INLINE_LAMBDA {
    unrolled<side>([&](int i) UPSWEEP_INLINE_LAMBDA {
      constexpr auto source = [](int lane) { return 2 * decltype(square)::value + lane; };
      const auto line = shuffle<2, source>(untyped(lines[i]), untyped(lines[i]));
      memcpy(to.data + square * to_step + i * to.stride, &line, square_bytes);
    });
  });
}

/// Goes in blocks of `Down` squares by `Along`. The last in each direction overlaps the one before.
template <class T, int Down, int Along>
void transpose_blocks(Rows from, Rows to, int64_t rows, int64_t columns) {
  constexpr int side = square_bytes / sizeof(T);
  for (int64_t row = 0; row < rows; row += Down * side) {
    const int64_t top = row + Down * side < rows ? row : rows - Down * side;
    for (int64_t column = 0; column < columns; column += Along * side) {
      const int64_t left = column + Along * side < columns ? column : columns - Along * side;
      transpose_squares<T, Down * Along>(
          {from.data + top * from.stride + left * bytes_of<T>, from.stride},
          Down > 1 ? side * from.stride : square_bytes,
          {to.data + left * to.stride + top * bytes_of<T>, to.stride},
          Along > 1 ? side * to.stride : square_bytes);
    }
  }
}

template <class T>
void transpose(Rows from, Rows to, int64_t rows, int64_t columns) {
  constexpr int squares = vector_bytes / square_bytes;
  if (rows >= width<T> && rows >= columns) {
    transpose_blocks<T, squares, 1>(from, to, rows, columns);
  } else if (columns >= width<T>) {
    transpose_blocks<T, 1, squares>(from, to, rows, columns);
  } else {
    transpose_blocks<T, 1, 1>(from, to, rows, columns);
  }
}

}  // namespace
}  // namespace upsweep::cpu
