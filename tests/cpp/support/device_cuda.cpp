#include <stdexcept>

#include "support/cuda.hpp"
#include "support/device.hpp"

namespace upsweep::test::device {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

std::shared_ptr<CUstream_st> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

std::shared_ptr<CUgraphExec_st> capture(const std::function<void(const Place&)>& call,
                                        cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  call(Cuda{.stream = stream});
  check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  return {executable, cudaGraphExecDestroy};
}

std::int64_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(free);
}

std::shared_ptr<char> allocate(std::int64_t bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, bytes));
  return {static_cast<char*>(data), cudaFree};
}

void copy(void* to, const void* from, std::int64_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  // A copy from pageable memory may return before it reaches the device.
  check(cudaStreamSynchronize(nullptr));
}

void launch(const std::function<void(const Place&)>& call, bool captured) {
  // One stream for all tests, so that each call meets the scratch that the others left.
  static const auto stream = make_stream();
  if (captured) {
    check(cudaGraphLaunch(capture(call, stream.get()).get(), stream.get()));
  } else {
    call(Cuda{.stream = stream.get()});
  }
  check(cudaStreamSynchronize(stream.get()));
}

}  // namespace upsweep::test::device
