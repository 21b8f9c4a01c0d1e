// The little that the tests need from the CUDA runtime. A build without CUDA has no GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "upsweep/place.hpp"

namespace upsweep::test::device {

std::int64_t free_bytes();
std::shared_ptr<char> allocate(std::int64_t bytes);
/// Copies to or from the device, and waits.
void copy(void* to, const void* from, std::int64_t bytes);
/// Makes the call on a stream, directly or through a graph, and waits for it.
void launch(const std::function<void(const Place&)>& call, bool captured);

}  // namespace upsweep::test::device
