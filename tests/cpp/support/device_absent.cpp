// Without CUDA every GPU test is skipped before it gets here.
#include <stdexcept>

#include "support/device.hpp"

namespace upsweep::test::device {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("the tests were built without CUDA"); }

}  // namespace

std::int64_t free_bytes() { refuse(); }
std::shared_ptr<char> allocate(std::int64_t /*bytes*/) { refuse(); }
void copy(void* /*to*/, const void* /*from*/, std::int64_t /*bytes*/) { refuse(); }
void launch(const std::function<void(const Place&)>& /*call*/, bool /*captured*/) { refuse(); }

}  // namespace upsweep::test::device
