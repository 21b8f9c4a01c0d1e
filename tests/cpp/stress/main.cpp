// Usage: upsweep_stress [GoogleTest's options] [LAUNCHES]. scripts/stress runs every part.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "stress/load.hpp"
#include "upsweep/upsweep.hpp"

int main(int argument_count, char** arguments) {
  testing::InitGoogleTest(&argument_count, arguments);
  char* rest = nullptr;
  if (argument_count > 1) upsweep::test::launch_count = std::strtoll(arguments[1], &rest, 10);
  if (argument_count > 2 || upsweep::test::launch_count < 1 || (rest != nullptr && *rest != '\0')) {
    std::cerr << "usage: upsweep_stress [GoogleTest's options] [LAUNCHES, at least 1]\n";
    return 2;
  }
  const upsweep::Info machine = upsweep::info();
  if (machine.gpu.empty()) {
    std::cerr << "upsweep_stress needs a GPU, and found none\n";
    return 2;
  }
  std::cout << machine.gpu << ", " << machine.cuda_build << '\n';
  return RUN_ALL_TESTS();
}
