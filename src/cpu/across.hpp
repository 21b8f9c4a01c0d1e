// Lines too short to fill a vector. Many are transposed in the cache to lie side by side, where a
// column kernel gives each a lane.
#pragma once

#include "cpu/kernels.hpp"

namespace upsweep::cpu {

/// The most elements, steps times columns, that such a run may have.
inline constexpr std::int64_t most_across_elements = 127;
inline constexpr std::int64_t across_buffer_bytes = (16 << 10) + 2 * state_padding;
inline constexpr std::int64_t across_workspace_bytes = 5 * across_buffer_bytes;

/// Does what `kernel(tile)` would, to the bit, for a tile of whole lines without segments.
/// A start or a total has `state_bytes`.
void run_across(void (*kernel)(const Tile&), const Tile& tile, const detail::AxisProblem& problem,
                int state_bytes, char* workspace);

}  // namespace upsweep::cpu
