// The stress tests' own kernels.
#pragma once

#include <chrono>
#include <cstdint>

#include "support/cuda.hpp"

namespace upsweep::test::device {

/// Queues a kernel that keeps all other work off seven eighths of the multiprocessors.
void hold_multiprocessors(std::chrono::milliseconds duration, cudaStream_t stream);

/// The bytes that `compare_and_poison` takes at a time.
inline constexpr int compared_word_bytes = 8;

/// Queues a kernel that counts the words of `actual` that are not as expected, and poisons them all
/// for the next call.
void compare_and_poison(char* actual, const char* expected, std::int64_t words,
                        std::uint64_t* differences, cudaStream_t stream);

}  // namespace upsweep::test::device
