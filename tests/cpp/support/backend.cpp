#include "support/backend.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/backend.hpp"
#include "support/device.hpp"

namespace upsweep::test {
namespace {

std::int64_t padded(std::int64_t bytes) { return (bytes + 255) / 256 * 256; }

std::shared_ptr<char> allocate_on_host(std::int64_t bytes) {
  return {static_cast<char*>(std::aligned_alloc(256, padded(bytes))), std::free};
}

}  // namespace

std::vector<Target> targets() {
  std::vector<Target> all{{.gpu = true}};
  for (const std::string& name : cpu::instruction_sets()) all.push_back({.instructions = name});
  return all;
}

std::ostream& operator<<(std::ostream& stream, const Target& target) {
  return stream << (target.gpu ? "Gpu" : "Cpu_" + target.instructions);
}

Memory::Memory(bool gpu, std::int64_t size)
    : gpu_(gpu), size_(size), data_(gpu ? device::allocate(size) : allocate_on_host(size)) {}

std::int64_t Memory::available(bool gpu) {
  // Half of the host's, since other programs need some and running out is fatal there.
  return gpu ? device::free_bytes() / 10 * 9 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
}

void Memory::write(std::int64_t position, const void* from, std::int64_t bytes) const {
  if (gpu_) return device::copy(data() + position, from, bytes);
  std::memcpy(data() + position, from, bytes);
}

void Memory::read(std::int64_t position, void* to, std::int64_t bytes) const {
  if (gpu_) return device::copy(to, data() + position, bytes);
  std::memcpy(to, data() + position, bytes);
}

void Backend::SetUp() {
  if (!on_gpu()) return cpu::use_instruction_set(GetParam().instructions);
  static const Info machine = info();
  if (machine.cuda_build.empty()) GTEST_SKIP() << "built without CUDA";
  if (machine.gpu.empty()) GTEST_SKIP() << "no GPU";
}

void Backend::launch(const Call& call) const {
  if (on_gpu()) return device::launch(call, captured);
  call(Cpu{.threads = threads});
}

testing::AssertionResult Backend::run(std::vector<Array> arrays, const std::optional<Array>& out,
                                      const Call& call) {
  if (out) arrays.push_back(*out);
  std::vector<Buffer*> buffers;
  std::int64_t total = 0;
  for (const Array& array : arrays) {
    if (std::count(buffers.begin(), buffers.end(), array.buffer.get()) != 0) continue;
    buffers.push_back(array.buffer.get());
    total += padded(std::ssize(array.buffer->bytes));
  }
  if (!memory_ || memory_->size() < total) memory_.emplace(on_gpu(), 2 * total);
  const Memory& memory = *memory_;
  std::int64_t position = 0;
  for (Buffer* buffer : buffers) {
    buffer->placed = memory.data() + position;
    memory.write(position, buffer->bytes.data(), std::ssize(buffer->bytes));
    position += padded(std::ssize(buffer->bytes));
  }

  launch(call);

  for (Buffer* buffer : buffers) {
    std::vector<char> after(buffer->bytes.size());
    memory.read(buffer->placed - memory.data(), after.data(), std::ssize(after));
    const bool is_out = out && out->buffer.get() == buffer;
    if (is_out) {
      out->for_each_position([&](std::int64_t element) {
        std::memcpy(&buffer->bytes[element], &after[element], size_of(out->dtype));
      });
    }
    if (after == buffer->bytes) continue;
    const auto changed = std::mismatch(after.begin(), after.end(), buffer->bytes.begin()).first;
    return testing::AssertionFailure()
           << "stray write to byte " << changed - after.begin() - Buffer::guard << " of "
           << (is_out ? "the output's" : "an input's") << " buffer, which has "
           << std::ssize(after) - 2 * Buffer::guard;
  }
  return testing::AssertionSuccess();
}

}  // namespace upsweep::test
