// The GPU back end of a build without CUDA: it refuses all work.
#include "cuda/backend.hpp"

namespace upsweep::gpu {
namespace {

[[noreturn]] void refuse() {
  throw CudaError(
      "the arrays are on a GPU, but upsweep was built without CUDA: put nvcc on the PATH and "
      "rebuild it (pip install --force-reinstall --no-cache-dir, or CMake in a fresh directory)");
}

}  // namespace

void run(const detail::AxisProblem& /*problem*/, const Cuda& /*place*/) { refuse(); }
void run(const detail::MapProblem& /*problem*/, const Cuda& /*place*/) { refuse(); }
std::shared_ptr<void> allocate(std::size_t /*bytes*/, const Cuda& /*place*/) { refuse(); }
void describe(Info& /*info*/) {}

}  // namespace upsweep::gpu
