// The GPU back end, as the core sees it. Nothing here needs CUDA's headers.
#pragma once

#include <memory>

#include "upsweep/detail/problem.hpp"
#include "upsweep/upsweep.hpp"

namespace upsweep::gpu {

void run(const detail::AxisProblem& problem, const Cuda& place);
void run(const detail::MapProblem& problem, const Cuda& place);

/// Device memory for work queued on the place's stream before the pointer is dropped.
std::shared_ptr<void> allocate(std::size_t bytes, const Cuda& place);

/// Fills in the GPU's part of `info`.
void describe(Info& info);

}  // namespace upsweep::gpu
