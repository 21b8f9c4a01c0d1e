// The kernels, as the code that plans and threads their work sees them. kernels/ is compiled once
// for each instruction set, and each build gives the same bits.
#pragma once

#include "upsweep/detail/problem.hpp"

namespace upsweep::cpu {

/// Kernels read and write whole vectors of states, so arrays of them need this much to spare.
inline constexpr std::int64_t state_padding = 64;

/// Column kernels go across this many steps of a wide tile at once. Each is a stream of its own,
/// and prefetchers and cache sets serve only a few.
inline constexpr std::int64_t wide_tile_depth = 4;

/// Columns at least this far apart share no cache line, as those of a transposed operand do not.
inline constexpr std::int64_t cache_line_bytes = 64;

/// The most steps of a sum that a tile has.
inline constexpr std::int64_t most_block_steps = 32768;

/// A piece of an AxisProblem: some runs of steps, each over some columns.
struct Tile {
  /// Indexed by role. The second is null if it is a scalar, which is then `factor`.
  char* data[3];
  double factor;
  detail::Dim runs;
  detail::Dim steps;
  detail::Dim columns;
  /// If set, runs are segments of one line: run r has the steps from edges[r] to edges[r + 1].
  const std::int64_t* edges;
  /// How many bytes ahead of each access to prefetch, by role.
  std::int64_t ahead[3];

  /// The value before each run's first step, for each column. Runs lie `start_stride` values apart.
  const void* starts;
  std::int64_t start_stride;
  /// Where a reduction leaves a state for each run and column. A scan leaves one run's worth,
  /// for its last: the recurrence its final h, and a cumsum its totals if it `keeps_totals`.
  void* totals;
  bool keeps_totals;
  bool exclusive;
  /// An exclusive scan's first output is +0, though its sum starts from -0.
  bool leads_with_zero;
  bool include_total;
  /// Whether the output's vectors are aligned to 16 bytes and should bypass the cache.
  bool streams;
};

struct AxisKernels {
  void (*scan)(const Tile&);
  /// Adds in the order that `scan` does, unless the operation is a sum.
  void (*total)(const Tile&);
};

/// Rows of elements, each row dense.
struct Rows {
  char* data;
  std::int64_t stride;
  /// For the second addend: each row is one element, repeated.
  bool repeats = false;
};

using AddKernel = void (*)(Rows a, Rows b, Rows out, std::int64_t rows, std::int64_t columns,
                           bool streams);
using ConvertKernel = void (*)(const char* from, char* to, std::int64_t count);

/// Transposes `rows` by `columns` elements, at least `square_bytes` of them each way. With just
/// that many rows, it writes those of `to` in order, so that they may overlap.
using TransposeKernel = void (*)(Rows from, Rows to, std::int64_t rows, std::int64_t columns);
inline constexpr int square_bytes = 16;

struct Kernels {
  AxisKernels (*axis)(detail::Operation operation, DType input, DType output, bool has_columns);
  /// Operands have the output's dtype, or are float32 beside a 16-bit one; if only one, then `b`.
  AddKernel (*add)(DType a, DType b, DType output);
  ConvertKernel (*convert)(DType from, DType to);
  TransposeKernel (*transpose)(int size);
};

extern const Kernels baseline_kernels;
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;

/// Those of the instruction set in use.
const Kernels& kernels();

}  // namespace upsweep::cpu
