// Times the GPU back end beside CUB, and beside a copy that moves the same number of bytes.
//
// Usage: upsweep_cuda_peers [FILTER], where FILTER is a regular expression that is searched for in
// "operation,dtype,case,elements". Prints CSV, and fails if a result disagrees with CUB's.
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <functional>
#include <memory>
#include <random>
#include <regex>
#include <string>
#include <vector>

#include "upsweep/cuda/inclusive_scan.cuh"
#include "upsweep/upsweep.hpp"

namespace {

constexpr int repeats = 25;
constexpr std::size_t cache_clearing_bytes = std::size_t{256} << 20;
constexpr int block_threads = 256;
constexpr upsweep::Cuda gpu;

void check(cudaError_t status) { upsweep::gpu::check(status, "benchmarking"); }

unsigned blocks_for(std::int64_t threads) { return (threads + block_threads - 1) / block_threads; }

__device__ std::int64_t thread_index() {
  return std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
}

struct alignas(16) Matrix {
  std::uint32_t a, b, c, d;
};

struct Product {
  __device__ Matrix operator()(const Matrix& x, const Matrix& y) const {
    return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c,
            x.c * y.b + x.d * y.d};
  }
};

struct Maximum {
  __device__ float operator()(float x, float y) const { return fmaxf(x, y); }
};

struct HalfSum {
  __device__ __half operator()(__half x, __half y) const { return __hadd(x, y); }
};

__device__ std::uint64_t random_bits(std::uint64_t index) {
  for (int round = 0; round < 3; ++round) {
    index = (index + 1) * 0x9e3779b97f4a7c15U;
    index ^= index >> 32;
  }
  return index;
}

/// Floats are uniform in [-1, 1), plus `slope` times their index.
template <class T>
__global__ void fill_random(T* data, std::int64_t count, float slope) {
  const std::int64_t i = thread_index();
  if (i >= count) return;
  if constexpr (std::is_same_v<T, Matrix>) {
    // An odd determinant keeps long products from decaying to zero.
    const auto entry = [&](int k) { return static_cast<std::uint32_t>(random_bits(4 * i + k)); };
    data[i] = {entry(0) | 1U, entry(1) & ~1U, entry(2), entry(3) | 1U};
  } else if constexpr (std::is_integral_v<T>) {
    data[i] = static_cast<T>(random_bits(i));
  } else {
    data[i] = static_cast<float>(random_bits(i) >> 40) * 0x1p-23F - 1 + slope * i;
  }
}

__global__ void copy_chunks(const uint4* from, uint4* to, std::int64_t count) {
  if (const std::int64_t i = thread_index(); i < count) to[i] = from[i];
}

template <class T>
__global__ void count_differences(const T* ours, const T* theirs, std::int64_t count,
                                  float tolerance, unsigned* differences) {
  const std::int64_t i = thread_index();
  if (i >= count) return;
  const T x = ours[i];
  const T y = theirs[i];
  bool same = false;
  if constexpr (std::is_same_v<T, float>) {
    same = fabsf(x - y) <= tolerance;
  } else if constexpr (std::is_same_v<T, Matrix>) {
    same = x.a == y.a && x.b == y.b && x.c == y.c && x.d == y.d;
  } else {
    same = x == y;
  }
  if (!same) atomicAdd(differences, 1);
}

/// Device memory that only grows, so that rows share it.
class Arena {
 public:
  template <class T>
  T* reserve(std::size_t count) {
    if (count * sizeof(T) > bytes_) {
      bytes_ = count * sizeof(T);
      data_.reset();
      void* memory = nullptr;
      check(cudaMalloc(&memory, bytes_));
      data_ = {memory, cudaFree};
    }
    return static_cast<T*>(data_.get());
  }

 private:
  std::size_t bytes_ = 0;
  std::shared_ptr<void> data_;
};

struct Row {
  std::string name;
  std::int64_t inputs;
  std::int64_t outputs;
  /// How far float32 results may differ. Those of other types must be equal.
  float tolerance = 0;
  float slope = 0;
  std::int64_t offset_bytes = 0;
};

class Bench {
 public:
  explicit Bench(const char* filter) : filter_(filter), card_(upsweep::info().gpu) {
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
    std::puts(
        "gpu,operation,dtype,case,elements,copy_us,cub_us,upsweep_us,over_copy,over_cub,check");
  }

  [[nodiscard]] bool wants(const std::string& name) const {
    return std::regex_search(name, filter_);
  }

  [[nodiscard]] bool all_agreed() const { return all_agreed_; }

  /// Prints a row. The calls are ours(in, out) and theirs(scratch, scratch_bytes, in, out).
  template <class T, class Ours, class Theirs>
  void compare(const Row& row, Ours ours, Theirs theirs) {
    if (!wants(row.name)) return;
    const std::int64_t bytes = (row.inputs + row.outputs) * sizeof(T) + row.offset_bytes;
    const std::int64_t chunks = bytes / (2 * sizeof(uint4));
    const std::int64_t copied = chunks * sizeof(uint4) / sizeof(T);
    const std::int64_t filled = std::max(row.inputs, copied);
    T* in = input_.reserve<T>(filled);
    T* our_out = our_output_.reserve<T>(std::max(row.outputs, copied));
    T* their_out = their_output_.reserve<T>(row.outputs);
    fill_random<<<blocks_for(filled), block_threads>>>(in, filled, row.slope);

    const double copy_time = median_microseconds([&] {
      copy_chunks<<<blocks_for(chunks), block_threads>>>(reinterpret_cast<const uint4*>(in),
                                                         reinterpret_cast<uint4*>(our_out), chunks);
    });
    check(cudaMemsetAsync(our_out, 0xff, row.outputs * sizeof(T)));
    check(cudaMemsetAsync(their_out, 0x7b, row.outputs * sizeof(T)));
    const T* source = in;
    std::size_t scratch_bytes = 0;
    check(theirs(nullptr, scratch_bytes, source, their_out));
    void* scratch = scratch_.reserve<char>(scratch_bytes + 1);
    const double their_time =
        median_microseconds([&] { check(theirs(scratch, scratch_bytes, source, their_out)); });
    const double our_time = median_microseconds([&] { ours(source, our_out); });

    const bool agreed = agree(our_out, their_out, row);
    all_agreed_ = all_agreed_ && agreed;
    std::printf("%s,%s,%.2f,%.2f,%.2f,%.3f,%.3f,%s\n", card_.c_str(), row.name.c_str(), copy_time,
                their_time, our_time, our_time / copy_time, our_time / their_time,
                agreed ? "ok" : "DIFFERS");
    std::fflush(stdout);
  }

 private:
  /// Clearing the cache also keeps the GPU busy while the host queues the call.
  double median_microseconds(const std::function<void()>& call) {
    char* clearing = clearing_.reserve<char>(cache_clearing_bytes);
    call();
    std::array<float, repeats> milliseconds{};
    for (float& elapsed : milliseconds) {
      check(cudaMemsetAsync(clearing, 0, cache_clearing_bytes));
      check(cudaEventRecord(start_));
      call();
      check(cudaEventRecord(stop_));
      check(cudaEventSynchronize(stop_));
      check(cudaEventElapsedTime(&elapsed, start_, stop_));
    }
    check(cudaGetLastError());
    std::sort(milliseconds.begin(), milliseconds.end());
    return 1000.0 * milliseconds[repeats / 2];
  }

  template <class T>
  bool agree(const T* ours, const T* theirs, const Row& row) {
    auto* counter = scratch_.reserve<unsigned>(1);
    check(cudaMemsetAsync(counter, 0, sizeof(unsigned)));
    count_differences<<<blocks_for(row.outputs), block_threads>>>(ours, theirs, row.outputs,
                                                                  row.tolerance, counter);
    check(cudaGetLastError());
    unsigned differences = 0;
    check(cudaMemcpy(&differences, counter, sizeof(unsigned), cudaMemcpyDeviceToHost));
    return differences == 0;
  }

  std::regex filter_;
  std::string card_;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
  Arena input_, our_output_, their_output_, scratch_, clearing_;
  bool all_agreed_ = true;
};

std::string row_name(const std::string& operation, std::string_view dtype, const std::string& kind,
                     std::int64_t count) {
  return operation + "," + std::string(dtype) + "," + kind + "," + std::to_string(count);
}

/// Room for CUB's float32 rounding, and far less than the sum of a tile that went missing.
float sum_tolerance(int count) { return 1e-4F * std::sqrt(static_cast<float>(count)); }

template <class T>
void time_scans(Bench& bench) {
  for (int count = 1 << 10; count <= 1 << 28; count *= 2) {
    bench.compare<T>(
        {row_name("cumsum", upsweep::name_of(upsweep::dtype_of<T>), "vector", count), count, count,
         sum_tolerance(count)},
        [&](const T* in, T* out) {
          upsweep::cumsum(gpu, {in, count}, {out, count});
        },
        [&](void* scratch, std::size_t& bytes, const T* in, T* out) {
          return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count);
        });
  }
}

void time_sum(Bench& bench, const std::string& kind, int count) {
  bench.compare<float>(
      {row_name("sum", "float32", kind, count), count, 1, sum_tolerance(count)},
      [&](const float* in, float* out) {
        upsweep::sum(gpu, {in, count}, out);
      },
      [&](void* scratch, std::size_t& bytes, const float* in, float* out) {
        return cub::DeviceReduce::Sum(scratch, bytes, in, out, count);
      });
}

void time_add(Bench& bench, int side) {
  const int count = side * side;
  const upsweep::Dims shape{side, side};
  bench.compare<__half>(
      {row_name("add", "float16", "square", count), 2 * count, count},
      [&](const __half* in, __half* out) {
        upsweep::add(gpu, {in, shape}, {in + count, shape}, {out, shape});
      },
      [&](void* scratch, std::size_t& bytes, const __half* in, __half* out) {
        return cub::DeviceTransform::Transform(scratch, bytes, cuda::std::tuple(in, in + count),
                                               out, count, HalfSum{});
      });
}

/// `length` turns a uniform number in [0, 1) into a segment's length.
void time_segments(Bench& bench, const std::string& kind,
                   const std::function<double(double)>& length) {
  constexpr int count = 1 << 25;
  const std::string name = row_name("segmented_sum", "float32", kind, count);
  if (!bench.wants(name)) return;
  std::mt19937 engine;
  std::vector<int> edges{0};
  int longest = 0;
  while (edges.back() < count) {
    const double left = count - edges.back();
    const auto next = static_cast<int>(std::min(length(engine() * 0x1p-32), left));
    longest = std::max(longest, next);
    edges.push_back(edges.back() + next);
  }
  const auto segments = static_cast<int>(edges.size() - 1);
  const auto offset_bytes = static_cast<std::int64_t>(edges.size() * sizeof(int));
  Arena arena;
  int* offsets = arena.reserve<int>(edges.size());
  check(cudaMemcpy(offsets, edges.data(), offset_bytes, cudaMemcpyHostToDevice));
  const upsweep::SumOptions options{.offsets = upsweep::ConstView(offsets, segments + 1)};
  bench.compare<float>(
      {name, count, segments, sum_tolerance(longest), 0, offset_bytes},
      [&](const float* in, float* out) {
        upsweep::sum(gpu, {in, count}, {out, segments}, options);
      },
      [&](void* scratch, std::size_t& bytes, const float* in, float* out) {
        return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in, out, segments, offsets,
                                               offsets + 1);
      });
}

template <class T, class Operator>
void time_custom_scans(Bench& bench, std::string_view dtype, const std::string& kind, int largest) {
  for (int shift = 16; shift >= 0; shift -= 4) {
    const int count = largest >> shift;
    // The slope keeps a running maximum changing all the way along.
    bench.compare<T>(
        {row_name("inclusive_scan", dtype, kind, count), count, count, 0, 1e-5F},
        [&](const T* in, T* out) { upsweep::inclusive_scan(gpu, in, out, count, Operator{}); },
        [&](void* scratch, std::size_t& bytes, const T* in, T* out) {
          return cub::DeviceScan::InclusiveScan(scratch, bytes, in, out, Operator{}, count);
        });
  }
}

void time_everything(Bench& bench) {
  time_scans<float>(bench);
  time_scans<std::int32_t>(bench);
  time_scans<std::int64_t>(bench);
  for (int count = 1 << 10; count <= 1 << 28; count *= 4) time_sum(bench, "vector", count);
  for (int count = 1'638'400; count <= 52'428'800; count *= 2) time_sum(bench, "gpu_mode", count);
  for (int side = 1024; side <= 16384; side *= 2) time_add(bench, side);
  for (const int mean : {3, 48, 4096}) {
    time_segments(bench, "mean_" + std::to_string(mean),
                  [&](double unit) { return 1 + unit * (2 * mean - 1); });
  }
  time_segments(bench, "one_segment", [](double) { return HUGE_VAL; });
  time_segments(bench, "mostly_empty", [](double unit) { return std::max(unit - 0.9, 0.0) * 1e3; });
  time_segments(bench, "heavy_tail", [](double unit) { return 4 / (1 - unit); });
  time_custom_scans<float, Maximum>(bench, "float32", "maximum", 1 << 28);
  time_custom_scans<Matrix, Product>(bench, "uint32", "matrix_2x2", 1 << 26);
}

}  // namespace

int main(int argument_count, char** arguments) try {
  Bench bench(argument_count > 1 ? arguments[1] : "");
  time_everything(bench);
  return bench.all_agreed() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "upsweep_cuda_peers: %s\n", error.what());
  return 2;
}
