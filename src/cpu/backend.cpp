// The CPU back end: one line and one element at a time, for any strides.
#include "cpu/backend.hpp"

#include "upsweep/detail/dispatch.hpp"
#include "upsweep/detail/operators.hpp"

namespace upsweep::cpu {
namespace {

using namespace detail;

/// Calls `function(offsets)` with every operand's byte offset at each index of `dims`.
template <class Function>
void for_each_index(const DimList& dims, int rank, Dim at, const Function& function) {
  if (rank == 0) return function(at.stride);
  const Dim& dim = dims[rank - 1];
  for (std::int64_t i = 0; i < dim.size; ++i) {
    for_each_index(dims, rank - 1, at, function);
    for (int operand = 0; operand < role::count; ++operand)
      at.stride[operand] += dim.stride[operand];
  }
}

template <class Op>
void run_line(const AxisProblem& problem, const std::int64_t* offsets) {
  const auto offset = [&](int operand, std::int64_t step) {
    return offsets[operand] + step * problem.axis.stride[operand];
  };
  const auto output = [&](std::int64_t step) {
    return problem.operands[role::output].data + offset(role::output, step);
  };
  const auto write = [&](std::int64_t step, const typename Op::State& state) {
    *reinterpret_cast<typename Op::Output*>(output(step)) = Op::finish(state);
  };
  const Operand& initial = problem.operands[role::initial];
  const bool segmented = problem.segments.offsets != nullptr;
  for (std::int64_t segment = 0; segment < (segmented ? problem.segments.count : 1); ++segment) {
    const std::int64_t begin = segmented ? problem.segments.begin(segment) : 0;
    const std::int64_t end = segmented ? problem.segments.begin(segment + 1) : problem.axis.size;
    const auto first =
        initial.present
            ? Op::start(initial.load<typename Op::Value>(offset(role::initial, segment)))
            : Op::start(0);
    auto state = initial.present || Op::inputs == 2 ? first : Op::identity();
    for (std::int64_t step = begin; step < end; ++step) {
      const auto x = *reinterpret_cast<const typename Op::Input*>(
          problem.operands[role::input].data + offset(role::input, step));
      if constexpr (Op::inputs == 2) {
        const auto a = problem.operands[role::second].load<double>(offset(role::second, step));
        const bool lifts = problem.operation == Operation::linear_total && step == 0;
        state = lifts ? Op::lift(x, a) : Op::append(state, x, a);
        if (problem.operation == Operation::linear_scan) write(step, state);
      } else {
        if (problem.exclusive) write(step, step == begin ? first : state);
        state = Op::append(state, x);
        if (problem.operation == Operation::cumsum && !problem.exclusive) write(step, state);
      }
    }
    if constexpr (Op::inputs == 2) {
      if (problem.operation == Operation::linear_total) memcpy(output(0), &state, sizeof(state));
    } else if (problem.operation == Operation::sum) {
      store_as(output(segment), problem.operands[role::output].dtype,
               static_cast<typename Op::Value>(begin == end ? first : state));
    } else if (problem.include_total) {
      write(end, state);
    }
  }
}

template <class Op>
void run_lines(const AxisProblem& problem) {
  DimList dims = problem.outer;
  dims.insert(0, problem.inner);
  for_each_index(dims, dims.size(), unit_dim,
                 [&](const std::int64_t* offsets) { run_line<Op>(problem, offsets); });
}

}  // namespace

void run(const AxisProblem& problem, const Cpu& /*place*/) {
  const DType input = problem.operands[role::input].dtype;
  const DType output = problem.operands[role::output].dtype;
  if (problem.operation == Operation::sum) {
    visit_dtype(input, [&]<class In>(In) { run_lines<Plus<In>>(problem); });
  } else if (problem.operation == Operation::cumsum) {
    const auto scan = [&]<class In, class Out>(In, Out) { run_lines<Plus<In, Out>>(problem); };
    if (!visit_float_scan(input, output, scan)) visit_integer_scan(input, output, scan);
  } else {
    visit_float_scan(
        input, problem.operation == Operation::linear_total ? input : output,
        [&]<class In, class Out>(In, Out) { run_lines<Recurrence<In, Out>>(problem); });
  }
}

void run(const MapProblem& problem, const Cpu& /*place*/) {
  const Operand* operands = problem.operands;
  visit_wrapping(operands[role::output].dtype, [&]<class T>(T) {
    for_each_index(problem.dims, problem.dims.size(), unit_dim, [&](const std::int64_t* offsets) {
      const auto addend = [&](int operand) {
        return operands[operand].data == nullptr
                   ? operands[operand].scalar_as<Addend<T>>(offsets[operand])
                   : convert<Addend<T>>(operands[operand].load<T>(offsets[operand]));
      };
      *reinterpret_cast<T*>(operands[role::output].data + offsets[role::output]) =
          operands[role::second].present
              ? add_elements<T>(addend(role::input), addend(role::second))
              : operands[role::input].load<T>(offsets[role::input]);
    });
  });
}

std::vector<std::string> instruction_sets() { return {"baseline"}; }

void use_instruction_set(const std::string& name) {
  if (name != "baseline") throw std::invalid_argument("no instruction set is named " + name);
}

void describe(Info& info) {
  info.cpu_instructions = "baseline";
  info.cpu_threads = 1;
}

}  // namespace upsweep::cpu
