#include "cpu/backend.hpp"
#include "cuda/backend.hpp"

namespace upsweep {

Info info() {
  Info result;
  result.version = UPSWEEP_VERSION;
  cpu::describe(result);
  gpu::describe(result);
  return result;
}

}  // namespace upsweep
