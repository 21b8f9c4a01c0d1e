// Runs one test body on every back end.
#pragma once

#include <gtest/gtest.h>

#include "support/array.hpp"

namespace upsweep::test {

/// The GPU, or the CPU with one instruction set.
struct Target {
  bool gpu = false;
  std::string instructions{};
};

std::vector<Target> targets();
std::ostream& operator<<(std::ostream& stream, const Target& target);

/// Memory on a target, aligned to 256 bytes.
class Memory {
 public:
  Memory(bool gpu, std::int64_t size);
  static std::int64_t available(bool gpu);

  [[nodiscard]] char* data() const { return data_.get(); }
  [[nodiscard]] std::int64_t size() const { return size_; }
  void write(std::int64_t position, const void* from, std::int64_t bytes) const;
  void read(std::int64_t position, void* to, std::int64_t bytes) const;

 private:
  bool gpu_;
  std::int64_t size_;
  std::shared_ptr<char> data_;
};

class Backend : public testing::TestWithParam<Target> {
 public:
  using Call = std::function<void(const Place&)>;

  /// Moves the arrays to the target, makes the call, and brings them back. Fails if any byte
  /// changed that is not one of `out`'s elements.
  testing::AssertionResult run(std::vector<Array> arrays, const std::optional<Array>& out,
                               const Call& call);

  /// Makes the call and waits for it.
  void launch(const Call& call) const;

  [[nodiscard]] static bool on_gpu() { return GetParam().gpu; }

  /// More than small machines have, and odd, so that work is split unevenly.
  int threads = 3;
  /// On the GPU, captures each call in a graph and replays that.
  bool captured = false;

 protected:
  void SetUp() override;

 private:
  /// Kept between runs, since cudaMalloc costs more than most of them.
  std::optional<Memory> memory_;
};

}  // namespace upsweep::test

/// Declares a suite whose tests are named Suite.Test/Gpu, Suite.Test/Cpu_avx2 and so on.
#define UPSWEEP_INSTANTIATE(Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(upsweep::test::targets()), \
                           testing::PrintToStringParamName())
