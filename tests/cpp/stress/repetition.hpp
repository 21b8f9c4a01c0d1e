// A case's first run on the GPU, and later runs that are compared with it there.
#pragma once

#include <deque>

#include "stress/cases.hpp"
#include "support/backend.hpp"
#include "support/cuda.hpp"

namespace upsweep::test {

/// Runs a case, and fails the test unless the oracle agrees. Each array has an allocation of its
/// own and ends at its last byte, so that memcheck sees any access beyond it.
class FirstRun {
 public:
  explicit FirstRun(Case source);

  [[nodiscard]] const Case& source() const { return source_; }
  /// The output's whole buffer, on the device.
  [[nodiscard]] const Memory& result() const { return result_; }

 private:
  /// Copies the array to the device, without its guard bytes.
  void place(const Array& array);

  Case source_;
  Memory result_;
  /// The inputs, then the output.
  std::vector<Memory> arrays_;
};

/// The first run of every case.
std::deque<FirstRun> run_all_once();

/// A further output for a case, which one stream at a time may use.
class Repetition {
 public:
  explicit Repetition(const FirstRun& first);

  void call(const Place& place) const;
  /// Queues the comparison of the last call's result with the first run's.
  void compare(cudaStream_t stream) const;
  /// Queues the call and its comparison.
  void repeat(cudaStream_t stream) const;
  /// Fails the test if any comparison found a difference. They must all have finished.
  void expect_no_differences() const;

 private:
  const FirstRun* first_;
  Memory output_;
  Memory differences_;
};

std::vector<Repetition> repetitions_of(const std::deque<FirstRun>& runs);

}  // namespace upsweep::test
