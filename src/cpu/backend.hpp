// The CPU back end, as the core sees it.
#pragma once

#include <string>
#include <vector>

#include "upsweep/detail/problem.hpp"
#include "upsweep/upsweep.hpp"

namespace upsweep::cpu {

/// A sum takes any input dtype, and writes floats to any float dtype and the rest to any integer.
void run(const detail::AxisProblem& problem, const Cpu& place);
void run(const detail::MapProblem& problem, const Cpu& place);

/// The instruction sets that are built in and that this processor has, the fastest last.
std::vector<std::string> instruction_sets();

/// Makes later calls use one of them in place of the fastest, so that tests can reach each.
void use_instruction_set(const std::string& name);

/// Fills in the CPU's part of `info`.
void describe(Info& info);

}  // namespace upsweep::cpu
