// Device memory for a call: temporary arrays, and the slots through which tiles pass totals.
#include <algorithm>
#include <atomic>
#include <bit>
#include <deque>
#include <map>
#include <mutex>

#include "cuda/backend.hpp"
#include "upsweep/cuda/runtime.hpp"

namespace upsweep::gpu {

/// Slots that are cleared once and then reused, since every launch has a tag of its own.
struct ScratchLease::Buffer {
  Slot* slots = nullptr;
  std::int64_t capacity = 0;
  std::uint64_t tag = 0;
  /// The stream that used it last. Unlike a handle, an id is never given to another stream.
  unsigned long long stream_id = 0;
  /// Recorded after that use.
  cudaEvent_t used = nullptr;
  std::atomic<bool> leased = false;
};

namespace {

using Buffer = ScratchLease::Buffer;

/// Larger scratch is a temporary, so that what stays behind for each busy stream is bounded.
constexpr std::int64_t most_reused_slots = std::int64_t{1} << 21;
constexpr std::uint64_t fewest_slots = 1 << 12;
/// What the pool of temporaries keeps from the driver when it is idle.
constexpr std::uint64_t pool_kept_bytes = std::uint64_t{128} << 20;

/// Lets this thread make calls that are harmless to a graph capture, but that CUDA forbids while
/// any thread captures.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

class DeviceMemory {
 public:
  /// Never destroyed: at exit, work may still be queued and the runtime may be gone.
  static DeviceMemory& of(int device) {
    static std::mutex mutex;
    static auto* const devices = new std::map<int, DeviceMemory>;
    const std::lock_guard lock(mutex);
    return devices->try_emplace(device, device).first->second;
  }

  explicit DeviceMemory(int device) {
    const RelaxedCapture relaxed;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
    std::uint64_t kept = pool_kept_bytes;
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
          "setting up the memory pool");
  }

  void* allocate(std::size_t bytes, cudaStream_t stream) {
    const RelaxedCapture relaxed;
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, bytes, pool_, stream), "allocating scratch");
    return memory;
  }

  /// A buffer that no earlier work can touch once the stream gets to it: the stream's own, or one
  /// that has finished. So there are only as many as there have been streams busy at once.
  Buffer& lease(std::int64_t slots, cudaStream_t stream) {
    unsigned long long stream_id = 0;
    check(cudaStreamGetId(stream, &stream_id), "identifying the stream");
    const std::lock_guard lock(mutex_);
    auto found = std::find_if(buffers_.begin(), buffers_.end(), [&](const Buffer& buffer) {
      return !buffer.leased && buffer.stream_id == stream_id;
    });
    Buffer& buffer = found != buffers_.end() ? *found : idle_buffer();
    buffer.stream_id = stream_id;
    if (buffer.capacity < slots) grow(buffer, slots, stream);
    buffer.leased = true;
    return buffer;
  }

 private:
  Buffer& idle_buffer() {
    const RelaxedCapture relaxed;
    for (Buffer& buffer : buffers_) {
      if (!buffer.leased && cudaEventQuery(buffer.used) == cudaSuccess) return buffer;
    }
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    Buffer& buffer = buffers_.emplace_back();
    buffer.used = event;
    return buffer;
  }

  void grow(Buffer& buffer, std::int64_t slots, cudaStream_t stream) {
    const RelaxedCapture relaxed;
    const std::uint64_t capacity = std::bit_ceil(std::max<std::uint64_t>(slots, fewest_slots));
    void* memory = allocate(capacity * sizeof(Slot), stream);
    check(cudaMemsetAsync(memory, 0, capacity * sizeof(Slot), stream), "clearing scratch");
    if (buffer.slots != nullptr) check(cudaFreeAsync(buffer.slots, stream), "freeing scratch");
    buffer.slots = static_cast<Slot*>(memory);
    buffer.capacity = static_cast<std::int64_t>(capacity);
  }

  cudaMemPool_t pool_ = nullptr;
  std::mutex mutex_;
  std::deque<Buffer> buffers_;
};

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes, const Cuda& place) {
  if (Allocator* allocator = place.allocator) {
    void* memory = allocator->allocate(bytes);
    if (memory == nullptr) throw std::bad_alloc();
    return {memory, [allocator](void* each) { allocator->deallocate(each); }};
  }
  // The default stream means the current device's, so that stays current until the memory is freed.
  auto target = std::make_shared<const Target>(place);
  return {DeviceMemory::of(target->place().device).allocate(bytes, place.stream),
          [target](void* memory) {
            const RelaxedCapture relaxed;
            cudaFreeAsync(memory, target->place().stream);
          }};
}

ScratchLease::ScratchLease(std::int64_t slots, const Target& target)
    : stream_(target.place().stream) {
  if (slots == 0) return;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream_, &capture), "asking whether the stream is capturing");
  if (capture == cudaStreamCaptureStatusNone && slots <= most_reused_slots) {
    reused_ = &DeviceMemory::of(target.place().device).lease(slots, stream_);
    // At a launch a microsecond, a buffer's tags last for over a century.
    scratch_ = {reused_->slots, reused_->tag += tag_step};
    return;
  }
  // A graph repeats its tag, and may replay beside any other, so it clears scratch of its own.
  const std::size_t bytes = slots * sizeof(Slot);
  own_ = allocate(bytes, target.place());
  check(cudaMemsetAsync(own_.get(), 0, bytes, stream_), "clearing scratch");
  scratch_ = {static_cast<Slot*>(own_.get()), tag_step};
}

ScratchLease::~ScratchLease() {
  // A buffer whose last use cannot be marked is never handed out again.
  if (reused_ != nullptr && cudaEventRecord(reused_->used, stream_) == cudaSuccess) {
    reused_->leased = false;
  }
}

}  // namespace upsweep::gpu
