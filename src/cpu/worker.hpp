// What one thread does with one block of a scan or a reduction.
#pragma once

#include <cmath>

#include "cpu/across.hpp"
#include "cpu/carry.hpp"
#include "cpu/kernels.hpp"
#include "cpu/plan.hpp"

namespace upsweep::cpu {

/// Some steps of a unit. A line without offsets counts as one segment.
struct Block {
  /// Of the unit's first step.
  Offsets offsets;
  std::int64_t runs;
  std::int64_t columns;
  std::int64_t begin;
  std::int64_t end;
  /// The segments that have steps here, and the empty ones between and just before them.
  std::int64_t first;
  std::int64_t last;
  /// Whether the first began in an earlier block, and whether the last goes on in a later one.
  bool continues;
  bool open;
};

/// Op gives the state and how states combine. Element types are the kernels' concern.
template <class Op>
class Worker {
 public:
  using State = typename Op::State;
  static constexpr std::int64_t buffer_bytes = state_buffer_bytes + 2 * state_padding;
  static constexpr std::int64_t workspace_bytes = 8 * buffer_bytes + across_workspace_bytes;

  Worker(const detail::AxisProblem& problem, const AxisPlan& plan, char* workspace)
      : problem_(problem),
        plan_(plan),
        kernels_(kernels().axis(problem.operation, problem.operands[input].dtype,
                                problem.operands[output].dtype,
                                plan.across || problem.inner.size > 1)),
        starts_(reinterpret_cast<Start*>(workspace)),
        totals_(reinterpret_cast<State*>(workspace + buffer_bytes)),
        tail_(reinterpret_cast<State*>(workspace + 2 * buffer_bytes)),
        edges_(reinterpret_cast<std::int64_t*>(workspace + 3 * buffer_bytes)),
        head_(reinterpret_cast<State*>(workspace + 4 * buffer_bytes)),
        rounded_(workspace + 5 * buffer_bytes),
        transposed_(workspace + 8 * buffer_bytes),
        carry_(reinterpret_cast<State*>(workspace + 6 * buffer_bytes),
               reinterpret_cast<State*>(workspace + 7 * buffer_bytes)) {}

  /// Blocks are numbered along the axis, unit after unit.
  Block locate(std::int64_t index) {
    Block block{};
    block.offsets = plan_.origin;
    Offsets unused{};
    block.begin = plan_.steps.count == 1 ? 0 : index % plan_.steps.count * plan_.steps.piece;
    block.end = block.begin + plan_.steps.enter(index, unused);
    block.columns = plan_.columns.enter(index, block.offsets);
    block.runs = plan_.runs.enter(index, block.offsets);
    enter(plan_.rest, index, block.offsets);
    if (is_segmented()) {
      if (block.begin > 0) block.first = find_segment(block.begin - 1);
      if (block.begin > 0 && edge(block.first + 1) == block.begin) ++block.first;
      block.last = block.end == problem_.axis.size ? problem_.segments.count - 1
                                                   : find_segment(block.end - 1);
    }
    block.continues = edge(block.first) < block.begin;
    block.open = edge(block.last + 1) > block.end;
    return block;
  }

  /// Totals what the block has of a segment that goes on after it.
  Handover total_tail(const Block& block, State* tail) {
    if (block.open) total(block, block.last, 1, tail);
    return hand_over(block, tail);
  }

  /// Whether a tail says enough for a scan to go on from. An infinite factor takes its sign from
  /// the h that it meets, which no affine map can express, so such a block must be scanned first.
  bool is_settled(const Handover& handover, const State* tail) const {
    if constexpr (is_recurrence) {
      return !is_scan(problem_.operation) ||
             std::all_of(tail, tail + handover.columns,
                         [](const State& map) { return std::isfinite(map.mantissa); });
    }
    return true;
  }

  /// Mends such a tail, straight after its block's scan.
  Handover settle(const Handover& handover, State* tail) const {
    if constexpr (is_recurrence) {
      for (std::int64_t i = 0; i < handover.columns; ++i) {
        if (!std::isfinite(tail[i].mantissa)) {
          tail[i] = Op::start(reinterpret_cast<const double*>(totals_)[i]);
        } else if (!handover.restarts) {
          tail[i] = Op::combine(carry_.at(i), tail[i]);
        }
      }
    }
    return {handover.columns, true};
  }

  void absorb(const Handover& handover, const State* tail) { carry_.absorb(handover, tail); }

  /// Scans a block, given that those before it have been absorbed. Meanwhile it fetches the input
  /// of the block `upcoming`, if there is one, in place of its own.
  void scan(const Block& block, const Block* upcoming = nullptr) {
    const auto scan_segments = [&](std::int64_t first, std::int64_t count, bool continues) {
      Tile tile = make_tile(block, first, count, totals_);
      tile.starts = starts_;
      tile.start_stride = has_initial() ? block.columns : 0;
      tile.keeps_totals = block.open && !is_segmented();
      tile.exclusive = problem_.exclusive;
      tile.leads_with_zero = !continues && !has_initial();
      tile.include_total = problem_.include_total && !block.open;
      tile.streams = plan_.streams;
      for (int operand = 0; upcoming != nullptr && operand < output; ++operand) {
        tile.ahead[operand] = upcoming->offsets[operand] - block.offsets[operand] +
                              (upcoming->begin - block.begin) * problem_.axis.stride[operand];
      }
      if (continues) {
        for (std::int64_t i = 0; i < block.columns; ++i) starts_[i] = start_of(carry_.at(i));
      } else {
        load_starts(block, first, has_initial() ? tile.runs.size : 1);
      }
      run(kernels_.scan, tile);
    };
    if (block.continues) scan_segments(block.first, 1, true);
    for_each_batch(block, block.last + 1,
                   [&](auto first, auto count) { scan_segments(first, count, false); });
  }

  /// Totals what the block has of a segment that began before it and ends in it, into `head`, and
  /// writes the results of those that lie wholly within it.
  void reduce(const Block& block, State* head) {
    if (has_head(block)) total(block, block.first, 1, head);
    for_each_batch(block, block.last + (block.open ? 0 : 1), [&](auto first, auto count) {
      total(block, first, count, totals_);
      write_totals(block, first, count, totals_);
    });
  }

  /// Writes the result that `head` completes, given that earlier blocks have been absorbed.
  void finish_head(const Block& block, State* head) {
    if (!has_head(block)) return;
    for (std::int64_t i = 0; i < block.columns; ++i) head[i] = Op::combine(carry_.at(i), head[i]);
    write_totals(block, block.first, 1, head);
  }

  /// Does all of a block's work, for a thread that has a unit to itself.
  void run_alone(const Block& block) {
    if (problem_.operation == detail::Operation::cumsum && !is_segmented()) {
      scan(block);
      return absorb(hand_over(block, totals_), totals_);
    }
    // This comes first, since a scan may write over its input.
    const Handover handover = total_tail(block, tail_);
    if (is_scan(problem_.operation)) {
      scan(block);
    } else {
      reduce(block, head_);
      finish_head(block, head_);
    }
    absorb(is_settled(handover, tail_) ? handover : settle(handover, tail_), tail_);
  }

 private:
  static constexpr int input = detail::role::input;
  static constexpr int output = detail::role::output;
  static constexpr bool is_recurrence = Op::inputs == 2;

  /// A recurrence's scan needs only h to go on from.
  using Start = std::conditional_t<is_recurrence, double, State>;
  static Start start_of(const State& state) {
    if constexpr (is_recurrence) {
      return state.offset;
    } else {
      return state;
    }
  }

  [[nodiscard]] bool is_segmented() const { return problem_.segments.offsets != nullptr; }
  [[nodiscard]] bool has_initial() const {
    return problem_.operands[detail::role::initial].present;
  }
  static bool has_head(const Block& block) {
    return block.continues && (block.first < block.last || !block.open);
  }

  [[nodiscard]] std::int64_t edge(std::int64_t segment) const {
    return is_segmented() ? problem_.segments.begin(segment) : segment * problem_.axis.size;
  }

  /// The segment that holds a step. It is seldom far past the one found before.
  std::int64_t find_segment(std::int64_t step) {
    const std::int64_t last = problem_.segments.count - 1;
    std::int64_t low = edge(found_) <= step ? found_ : 0;
    std::int64_t reach = 1;
    for (; low + reach <= last && edge(low + reach) <= step; reach *= 2) low += reach;
    return found_ = problem_.segments.find(step, low, std::min(low + reach, last));
  }

  /// Calls `function(first, count)` for the segments before `end` that begin in the block, as many
  /// at a time as the buffers hold.
  template <class Function>
  static void for_each_batch(const Block& block, std::int64_t end, const Function& function) {
    constexpr std::int64_t capacity = state_buffer_bytes / std::max<std::int64_t>(sizeof(State), 8);
    for (std::int64_t first = block.first + (block.continues ? 1 : 0); first < end;) {
      const std::int64_t count =
          end - first == 1 ? 1 : std::clamp<std::int64_t>(capacity / block.columns, 1, end - first);
      function(first, count);
      first += count;
    }
  }

  /// The block's part of `count` segments.
  Tile make_tile(const Block& block, std::int64_t first, std::int64_t count, State* totals) {
    Tile tile{};
    tile.runs = plan_.runs.dim;
    tile.runs.size = block.runs * count;
    tile.steps = problem_.axis;
    tile.steps.size = block.end - block.begin;
    tile.columns = problem_.inner;
    tile.columns.size = block.columns;
    tile.totals = totals;
    for (int operand = 0; operand < (is_scan(problem_.operation) ? 3 : 2); ++operand) {
      char* data = problem_.operands[operand].data;
      if (data == nullptr) continue;
      tile.data[operand] =
          data + block.offsets[operand] + block.begin * problem_.axis.stride[operand];
      tile.ahead[operand] = plan_.ahead[operand];
    }
    if (is_recurrence)
      tile.factor = problem_.operands[detail::role::second].template scalar_as<double>();
    if (is_segmented()) {
      const detail::Segments segments = problem_.segments;
      for (std::int64_t i = 0; i <= count; ++i) edges_[i] = segments.begin(first + i) - block.begin;
      edges_[0] = std::max<std::int64_t>(edges_[0], 0);
      edges_[count] = std::min(edges_[count], tile.steps.size);
      tile.edges = edges_;
    }
    return tile;
  }

  void total(const Block& block, std::int64_t first, std::int64_t count, State* totals) {
    run(kernels_.total, make_tile(block, first, count, totals));
  }

  void run(void (*kernel)(const Tile&), const Tile& tile) const {
    plan_.across ? run_across(kernel, tile, problem_, sizeof(Start), transposed_) : kernel(tile);
  }

  void load_starts(const Block& block, std::int64_t first, std::int64_t runs) {
    if (!has_initial()) {
      std::fill_n(starts_, block.columns, start_of(is_recurrence ? Op::start(0) : Op::identity()));
      return;
    }
    constexpr int initial = detail::role::initial;
    for (std::int64_t run = 0; run < runs; ++run) {
      for (std::int64_t column = 0; column < block.columns; ++column) {
        const auto value = problem_.operands[initial].template load<typename Op::Value>(
            offset_of(block, initial, first) + run * run_stride(initial) +
            column * problem_.inner.stride[initial]);
        starts_[run * block.columns + column] = start_of(Op::start(value));
      }
    }
  }

  /// These two place `initial` and a reduction's output, which have an element for each segment.
  [[nodiscard]] std::int64_t offset_of(const Block& block, int operand,
                                       std::int64_t segment) const {
    return block.offsets[operand] + segment * problem_.axis.stride[operand];
  }
  [[nodiscard]] std::int64_t run_stride(int operand) const {
    return (is_segmented() ? problem_.axis : plan_.runs.dim).stride[operand];
  }

  /// Where a scan's last segment begins in the block, makes its totals count from its start.
  Handover hand_over(const Block& block, State* tail) {
    if (!block.open) return {};
    const bool restarts = edge(block.last) >= block.begin;
    if (restarts && is_scan(problem_.operation)) {
      load_starts(block, block.last, 1);
      for (std::int64_t i = 0; i < block.columns; ++i) {
        tail[i] = Op::combine(Op::start(starts_[i]), tail[i]);
      }
    }
    return {block.columns, restarts};
  }

  void write_totals(const Block& block, std::int64_t first, std::int64_t count, State* totals) {
    const std::int64_t runs = block.runs * count;
    const Grid to{problem_.operands[output].data + offset_of(block, output, first),
                  run_stride(output), problem_.inner.stride[output]};
    if constexpr (is_recurrence) {
      for (std::int64_t part = 0; part < 3; ++part) {
        copy_grid({reinterpret_cast<char*>(totals) + 8 * part, block.columns * 24, 24},
                  {to.data + 8 * part, to.row_stride, to.column_stride}, runs, block.columns, 8);
      }
    } else {
      const DType dtype = problem_.operands[output].dtype;
      const int size = size_of(dtype);
      const bool direct = to.is_dense(runs, block.columns, size);
      char* rounded = direct ? to.data : rounded_;
      kernels().convert(dtype_of<State>, dtype)(reinterpret_cast<char*>(totals), rounded,
                                                runs * block.columns);
      if (!direct) copy_grid({rounded, block.columns * size, size}, to, runs, block.columns, size);
    }
  }

  const detail::AxisProblem& problem_;
  const AxisPlan& plan_;
  AxisKernels kernels_;
  Start* starts_;
  State* totals_;
  State* tail_;
  std::int64_t* edges_;
  State* head_;
  char* rounded_;
  char* transposed_;
  Carry<Op> carry_;
  std::int64_t found_ = 0;
};

}  // namespace upsweep::cpu
