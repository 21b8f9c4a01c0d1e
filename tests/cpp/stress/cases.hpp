// Calls that between them reach every GPU kernel and every way that a tile is copied.
#pragma once

#include <string>

#include "support/oracle.hpp"

namespace upsweep::test {

/// One call. Each of its arrays ends at the end of its buffer, guard bytes aside.
struct Case {
  std::string name;
  std::vector<Array> inputs;
  Array out;
  /// Reads the inputs where they are placed, and writes to a view with the layout of `out`.
  std::function<void(const Place&, const View&)> call;
  /// Compares `out` with the oracle.
  std::function<testing::AssertionResult()> verify;
};

std::vector<Case> make_cases();

inline std::ostream& operator<<(std::ostream& stream, const Case& each) {
  return stream << each.name;
}

}  // namespace upsweep::test
