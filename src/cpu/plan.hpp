// How a scan or a reduction is cut into blocks, and shared among threads.
#pragma once

#include "cpu/strided.hpp"
#include "upsweep/place.hpp"

namespace upsweep::cpu {

/// A worker holds the states of this many bytes' worth of lines at a time.
inline constexpr std::int64_t state_buffer_bytes = 32 << 10;

/// A unit is a strip of columns, or several whole runs that are short, over the whole axis. Each is
/// cut into blocks of steps.
struct AxisPlan {
  /// Only these two bear on the order of additions. They depend on nothing but the operation, the
  /// dtypes, and the axis and the inner dimension.
  Cut steps;
  /// Whether lines are so short that a pack takes one step of several, as in across.hpp.
  bool across;
  Cut columns;
  Cut runs;
  detail::DimList rest;
  /// Of the first unit.
  Offsets origin;
  std::int64_t units;
  int threads;
  /// Whether threads share the blocks of a unit, there being too few units to go round.
  bool shares_units;
  /// As in Tile.
  std::int64_t ahead[3];
  bool streams;
};

AxisPlan plan_axis(const detail::AxisProblem& problem, const Cpu& place, int state_bytes);

inline bool is_scan(detail::Operation operation) {
  return operation == detail::Operation::cumsum || operation == detail::Operation::linear_scan;
}

}  // namespace upsweep::cpu
