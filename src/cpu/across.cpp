#include "cpu/across.hpp"

#include <cstdlib>

#include "cpu/plan.hpp"

namespace upsweep::cpu {
namespace {

using std::int64_t;
namespace role = detail::role;

/// With fewer runs, most lanes would still be empty.
constexpr int64_t least_runs = 4;
/// A batch of runs fills whole packs. It has few enough bytes of input to be prefetched at once.
constexpr int64_t pack_lanes = 16;
constexpr int64_t batch_bytes = 4096;
/// So that a state for each run and column fits a buffer, and so does a run widened to a square.
constexpr int64_t most_batch_elements = 2048;
constexpr int64_t most_batch_runs = 31 * pack_lanes;
static_assert(pack_lanes * (most_across_elements + 1) <= most_batch_elements);
static_assert(8 * most_batch_elements + state_padding <= across_buffer_bytes);

/// A batch of runs of one array, and the buffer that holds it as [step][column][run].
struct Batch {
  char* data;
  int64_t runs, run_stride;
  int64_t steps, step_stride;
  int64_t columns, column_stride;
  int size;
  char* buffer;

  void gather() const {
    for_each_grid([&](Grid array, Grid held, int64_t count, int64_t length) {
      copy_grid(transposed(array), transposed(held), length, count, size);
    });
  }

  void scatter() const {
    for_each_grid([&](Grid array, Grid held, int64_t count, int64_t length) {
      copy_grid(held, array, count, length, size);
    });
  }

  /// Points a tile of one wide run at the buffer, and has it prefetch the next batch.
  void bind(Tile& tile, int operand) const {
    const int64_t step_bytes = columns * runs * size;
    tile.data[operand] = step_stride < 0 ? buffer + (steps - 1) * step_bytes : buffer;
    tile.steps.stride[operand] = step_stride < 0 ? -step_bytes : step_bytes;
    tile.columns.stride[operand] = size;
    tile.ahead[operand] = reinterpret_cast<std::intptr_t>(data) + runs * run_stride -
                          reinterpret_cast<std::intptr_t>(buffer);
  }

 private:
  /// Calls `function(array, held, count, length)` for grids with a row for each run. Steps keep
  /// the order that they have in memory, which for a reverse scan is backwards.
  template <class Function>
  void for_each_grid(const Function& function) const {
    char* lowest = step_stride < 0 ? data + (steps - 1) * step_stride : data;
    const int64_t stride = std::abs(step_stride);
    if (steps > 1 && columns > 1 && stride != columns * column_stride) {
      for (int64_t column = 0; column < columns; ++column) {
        function({lowest + column * column_stride, run_stride, stride},
                 {buffer + column * runs * size, size, columns * runs * size}, runs, steps);
      }
      return;
    }
    const Grid array{lowest, run_stride, columns == 1 ? stride : column_stride};
    const Grid held{buffer, size, runs * size};
    const int64_t length = steps * columns;
    // Runs that are shorter than a transposed square are taken with the start of those after them.
    // What that scatters there is overwritten in turn, and the last few runs go exactly.
    const int64_t side = square_bytes / size;
    int64_t widened = 0;
    if (1 < length && length < side && runs >= 2 * side && array.is_dense(runs, length, size)) {
      widened = runs - (side - 1) / length;
      function(array, held, widened, side);
    }
    function(corner(array, widened, 0), corner(held, widened, 0), runs - widened, length);
  }
};

}  // namespace

void run_across(void (*kernel)(const Tile&), const Tile& tile, const detail::AxisProblem& problem,
                int state_bytes, char* workspace) {
  if (tile.runs.size < least_runs) return kernel(tile);
  const int64_t columns = tile.columns.size;
  const int64_t output_steps = tile.steps.size + (tile.include_total ? 1 : 0);
  const int64_t batch_elements =
      std::min(batch_bytes / size_of(problem.operands[role::input].dtype), most_batch_elements);
  const int64_t batch_runs =
      std::clamp(batch_elements / (pack_lanes * output_steps * columns) * pack_lanes, pack_lanes,
                 most_batch_runs);
  const auto buffer = [&](int index) { return workspace + index * across_buffer_bytes; };

  Tile wide = tile;
  wide.runs = detail::unit_dim;
  wide.starts = buffer(3);
  wide.totals = buffer(4);
  wide.streams = false;
  for (int64_t first = 0; first < tile.runs.size; first += batch_runs) {
    const int64_t runs = std::min(batch_runs, tile.runs.size - first);
    const auto elements = [&](int operand, int64_t steps) {
      const int64_t stride = tile.runs.stride[operand];
      const Batch batch{.data = tile.data[operand] + first * stride,
                        .runs = runs,
                        .run_stride = stride,
                        .steps = steps,
                        .step_stride = tile.steps.stride[operand],
                        .columns = columns,
                        .column_stride = tile.columns.stride[operand],
                        .size = size_of(problem.operands[operand].dtype),
                        .buffer = buffer(operand)};
      batch.bind(wide, operand);
      return batch;
    };
    const auto states = [&](const void* data, int64_t stride, int index) {
      return Batch{
          .data = static_cast<char*>(const_cast<void*>(data)) + first * stride * state_bytes,
          .runs = runs,
          .run_stride = stride * state_bytes,
          .steps = 1,
          .step_stride = state_bytes,
          .columns = columns,
          .column_stride = state_bytes,
          .size = state_bytes,
          .buffer = buffer(index)};
    };
    wide.columns.size = columns * runs;
    elements(role::input, tile.steps.size).gather();
    if (tile.data[role::second] != nullptr) elements(role::second, tile.steps.size).gather();
    if (is_scan(problem.operation)) {
      // Starts that all runs share need gathering again only for a shorter batch.
      if (first == 0 || runs < batch_runs || tile.start_stride != 0) {
        states(tile.starts, tile.start_stride, 3).gather();
      }
      const Batch output = elements(role::output, output_steps);
      kernel(wide);
      output.scatter();
    } else {
      kernel(wide);
      states(tile.totals, columns, 4).scatter();
    }
  }
}

}  // namespace upsweep::cpu
