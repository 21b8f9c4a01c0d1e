// A sum and an in-place scan on a CUDA stream, with no size query and no scratch to manage.
#include <cuda_runtime.h>
#include <thrust/device_vector.h>

#include <cstdio>

#include "upsweep/upsweep.hpp"

int main() {
  if (upsweep::info().gpu.empty()) {
    std::puts("no GPU");
    return 1;
  }

  // Added one by one in float32, these would stop counting at 2^24.
  thrust::device_vector<float> values(1 << 25, 1.0F);
  thrust::device_vector<float> total(1);
  const upsweep::View vector{values.data().get(), values.size()};

  const upsweep::Cuda gpu{.stream = cudaStreamPerThread};
  upsweep::sum(gpu, vector, total.data().get());
  upsweep::cumsum(gpu, vector, vector);

  // The calls have only queued their work.
  if (const cudaError_t status = cudaStreamSynchronize(gpu.stream); status != cudaSuccess) {
    std::puts(cudaGetErrorName(status));
    return 1;
  }
  std::printf("last: %.0f, total: %.0f\n", float{values.back()}, float{total.front()});
}
