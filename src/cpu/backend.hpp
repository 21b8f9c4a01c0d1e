// The CPU back end, as the core sees it.
#pragma once

#include "upsweep/detail/problem.hpp"
#include "upsweep/upsweep.hpp"

namespace upsweep::cpu {

/// A sum takes any input dtype, and writes floats to any float dtype and the rest to any integer.
void run(const detail::AxisProblem& problem, const Cpu& place);
void run(const detail::MapProblem& problem, const Cpu& place);

/// Fills in the CPU's part of `info`.
void describe(Info& info);

}  // namespace upsweep::cpu
