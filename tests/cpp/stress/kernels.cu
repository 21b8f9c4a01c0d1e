#include <cuda/std/chrono>

#include "stress/kernels.hpp"
#include "support/array.hpp"

namespace upsweep::test::device {
namespace {

using Word = unsigned long long;
static_assert(sizeof(Word) == compared_word_bytes);

__global__ void sleep_for(std::int64_t milliseconds) {
  using Clock = cuda::std::chrono::system_clock;
  const auto end = Clock::now() + cuda::std::chrono::milliseconds(milliseconds);
  while (Clock::now() < end) __nanosleep(1000);
}

__global__ void compare_words(Word* actual, const Word* expected, std::int64_t words,
                              Word* differences) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= words) return;
  if (actual[i] != expected[i]) atomicAdd(differences, Word{1});
  actual[i] = ~Word{0} / 0xff * poison;
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

}  // namespace

void hold_multiprocessors(std::chrono::milliseconds duration, cudaStream_t stream) {
  // A block that has all of a multiprocessor's shared memory has the multiprocessor to itself.
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int blocks = attribute(cudaDevAttrMultiProcessorCount) * 7 / 8;
  check(cudaFuncSetAttribute(sleep_for, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  sleep_for<<<blocks, 1, shared_bytes, stream>>>(duration.count());
  check(cudaGetLastError());
}

void compare_and_poison(char* actual, const char* expected, std::int64_t words,
                        std::uint64_t* differences, cudaStream_t stream) {
  constexpr int threads = 512;
  compare_words<<<(words + threads - 1) / threads, threads, 0, stream>>>(
      reinterpret_cast<Word*>(actual), reinterpret_cast<const Word*>(expected), words,
      reinterpret_cast<Word*>(differences));
  check(cudaGetLastError());
}

}  // namespace upsweep::test::device
