// Each case once. This is the suite to run under compute-sanitizer.
#include "stress/repetition.hpp"

namespace upsweep::test {
namespace {

using Kernels = testing::TestWithParam<Case>;
INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(make_cases()),
                         testing::PrintToStringParamName());

TEST_P(Kernels, AgreeWithTheOracle) { const FirstRun run(GetParam()); }

}  // namespace
}  // namespace upsweep::test
