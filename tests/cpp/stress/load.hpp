#pragma once

#include <cstdint>

namespace upsweep::test {

/// How many calls the test of a busy GPU makes. The command line sets it.
inline std::int64_t launch_count = 1'000'000;

}  // namespace upsweep::test
