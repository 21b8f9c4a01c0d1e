#include "cpu/plan.hpp"

#include <bit>
#include <cstdlib>

#include "cpu/across.hpp"
#include "cpu/threads.hpp"

namespace upsweep::cpu {
namespace {

using detail::AxisProblem;
using detail::Dim;
using detail::Operation;
using std::int64_t;
namespace role = detail::role;

/// A thread that shares a scan has three blocks of input in its L2 cache at once.
constexpr int64_t block_bytes = 64 << 10;
/// With most_block_steps, keeps every chain of additions under 2^13, as the error bound needs.
constexpr int64_t most_column_steps = 4096;
/// Shorter pieces of a row defeat the hardware's prefetcher, so they are a last resort.
constexpr int64_t strip_bytes = 2048;
constexpr int64_t least_strip_columns = 64;
/// Elements that pay for waking a thread. Threads that share a scan read its input twice.
constexpr int64_t elements_per_thread = 32 << 10;
constexpr int64_t prefetch_bytes = 4096;
constexpr int64_t prefetch_columns = 32;

int64_t block_steps(const AxisProblem& problem, int64_t size) {
  const int64_t row_bytes = problem.inner.size * size;
  if (problem.inner.size == 1) {
    return is_scan(problem.operation) ? std::min(block_bytes / size, most_block_steps)
                                      : most_block_steps;
  }
  // Joining blocks of a recurrence costs as much again as running it, and wide ones need none.
  if (problem.operation == Operation::linear_scan && problem.inner.size >= 4 * least_strip_columns)
    return problem.axis.size;
  // Each block leaves a total for each column, which must be few beside its elements.
  const int64_t least = problem.operation == Operation::sum ? 512 : 64;
  return std::clamp(block_bytes / row_bytes, least, most_column_steps);
}

/// Transposing costs about two cycles an element, and setting up a run of packs about thirty.
bool goes_across(const AxisProblem& problem) {
  if (problem.segments.offsets != nullptr || problem.operation == Operation::linear_total) {
    return false;
  }
  const DType input = problem.operands[role::input].dtype;
  const int64_t columns = problem.inner.size;
  const int64_t elements = problem.axis.size * columns;
  if (problem.operation != Operation::linear_scan && !(is_float(input) && size_of(input) == 2)) {
    // These have scalar kernels for short rows, which are as fast as memory.
    return columns > 1 && elements * size_of(input) <= 48 && elements <= 15;
  }
  if (problem.operation == Operation::sum) return elements <= 15;
  return elements <= (columns == 2 || columns == 3 ? most_across_elements : 21);
}

/// Whether whole units keep the threads busy for at least four fifths of the time.
bool go_round(int64_t units, int threads) {
  return 5 * units >= 4 * threads * ceiling_divide(units, threads);
}

/// Cuts the columns into the widest strips that give every thread work.
void cut_columns(AxisPlan& plan, const AxisProblem& problem, int64_t capacity, int64_t size) {
  const Dim& inner = problem.inner;
  const int64_t lines = count_of(problem.outer);
  const auto cut_into = [&](int64_t strips) {
    const int64_t packs = ceiling_divide(ceiling_divide(inner.size, strips), least_strip_columns);
    plan.columns = Cut(inner, packs * least_strip_columns);
  };
  const bool has_blocks = plan.steps.count >= 2 * plan.threads;
  const int64_t narrowest = has_blocks ? strip_bytes / size : least_strip_columns;
  int64_t strips = ceiling_divide(inner.size, capacity);
  cut_into(strips);
  while (!go_round(lines * plan.columns.count, plan.threads)) {
    if (plan.columns.piece <= narrowest) {
      plan.shares_units = plan.steps.count > 1;
      if (plan.shares_units && !is_scan(problem.operation))
        cut_into(ceiling_divide(inner.size, capacity));
      return;
    }
    cut_into(++strips);
  }
}

/// Looks a few thousand bytes ahead, in the order that a worker goes through memory.
int64_t prefetch_distance(const AxisPlan& plan, int operand, int64_t size) {
  const int64_t step_bytes = plan.columns.piece * size;
  const int64_t run_bytes = step_bytes * plan.steps.dim.size;
  if (plan.runs.piece > 1 && run_bytes <= 4 * prefetch_bytes) {
    return ceiling_divide(prefetch_bytes, run_bytes) * plan.runs.dim.stride[operand];
  }
  const int64_t column_stride = plan.columns.dim.stride[operand];
  const bool transposed = std::abs(column_stride) >= cache_line_bytes &&
                          std::abs(column_stride) > std::abs(plan.steps.dim.stride[operand]);
  if (transposed && plan.columns.piece > prefetch_columns) return prefetch_columns * column_stride;
  if (plan.steps.dim.size <= wide_tile_depth && step_bytes >= prefetch_bytes) {
    // There are no later steps to fetch, so each step looks along its own columns.
    return prefetch_bytes / wide_tile_depth / size * column_stride;
  }
  return std::max<int64_t>(prefetch_bytes / step_bytes, wide_tile_depth) *
         plan.steps.dim.stride[operand];
}

bool should_stream(const AxisProblem& problem, int64_t elements) {
  const detail::Operand& output = problem.operands[role::output];
  const int size = size_of(output.dtype);
  const bool has_columns = problem.inner.size > 1;
  const Dim& lanes = has_columns ? problem.inner : problem.axis;
  if (!is_scan(problem.operation) || std::abs(lanes.stride[role::output]) != size ||
      output.data == problem.operands[role::input].data ||
      output.data == problem.operands[role::second].data ||
      (!has_columns && problem.segments.offsets != nullptr)) {
    return false;
  }
  const auto is_aligned = [](const Dim& dim) {
    return is_aligned_to_stream(dim.stride[role::output]);
  };
  // Rows that follow one another are one piece, if none ends in a part of a pack.
  const Dim& next = has_columns || problem.outer.empty() ? problem.axis : problem.outer[0];
  const bool joined =
      lanes.size % 16 == 0 && std::abs(next.stride[role::output]) == lanes.size * size;
  const int64_t edge =
      reinterpret_cast<std::intptr_t>(output.data) + (lanes.stride[role::output] < 0 ? size : 0);
  return is_worth_streaming(elements * size, lanes.size * size * (joined ? next.size : 1)) &&
         is_aligned_to_stream(edge) && (!has_columns || is_aligned(problem.axis)) &&
         std::all_of(problem.outer.begin(), problem.outer.end(), is_aligned);
}

}  // namespace

AxisPlan plan_axis(const AxisProblem& problem, const Cpu& place, int state_bytes) {
  const int64_t size = size_of(problem.operands[role::input].dtype);
  const int64_t line_elements = problem.axis.size * problem.inner.size;
  const int64_t elements = line_elements * count_of(problem.outer);
  const auto capacity =
      static_cast<int64_t>(std::bit_floor<std::uint64_t>(state_buffer_bytes / state_bytes));

  AxisPlan plan;
  plan.steps = Cut(problem.axis, block_steps(problem, size));
  plan.across = goes_across(problem);
  const bool may_share_scan = is_scan(problem.operation) && count_of(problem.outer) < 8;
  plan.threads = useful_threads(place, elements / elements_per_thread / (may_share_scan ? 2 : 1));
  plan.shares_units = false;
  cut_columns(plan, problem, capacity, size);
  plan.rest = problem.outer;
  plan.origin = {};
  if (problem.axis.stride[role::input] < 0 && !plan.across) {
    // Taking the lines backwards too makes the whole pass one falling stream.
    for (Dim& dim : plan.rest) {
      advance(plan.origin, dim, dim.size - 1);
      for (int64_t& stride : dim.stride) stride = -stride;
    }
  }
  if (!plan.rest.empty() && plan.steps.count == 1 && plan.columns.count == 1 &&
      problem.segments.offsets == nullptr) {
    plan.runs = Cut(plan.rest.take(0),
                    std::min(block_bytes / (line_elements * size), capacity / problem.inner.size));
  }
  plan.units = plan.columns.count * plan.runs.count * count_of(plan.rest);
  for (int operand = 0; operand < 3; ++operand) {
    plan.ahead[operand] = prefetch_distance(plan, operand, size);
  }
  plan.streams = should_stream(problem, elements);
  return plan;
}

}  // namespace upsweep::cpu
