#include "xla.hpp"

#include <xla/ffi/api/ffi.h>

#include "memory.hpp"
#include "request.hpp"

namespace upsweep::python {
namespace {

namespace ffi = xla::ffi;

DType dtype_of(ffi::DataType type) {
  switch (type) {
    case ffi::DataType::PRED: return DType::boolean;
    case ffi::DataType::S8: return DType::int8;
    case ffi::DataType::S16: return DType::int16;
    case ffi::DataType::S32: return DType::int32;
    case ffi::DataType::S64: return DType::int64;
    case ffi::DataType::U8: return DType::uint8;
    case ffi::DataType::U16: return DType::uint16;
    case ffi::DataType::U32: return DType::uint32;
    case ffi::DataType::U64: return DType::uint64;
    case ffi::DataType::F16: return DType::float16;
    case ffi::DataType::BF16: return DType::bfloat16;
    case ffi::DataType::F32: return DType::float32;
    case ffi::DataType::F64: return DType::float64;
    case ffi::DataType::C64: return DType::complex64;
    case ffi::DataType::C128: return DType::complex128;
    default: throw DTypeError("a buffer has a dtype that upsweep does not take");
  }
}

View view_of(const ffi::AnyBuffer& buffer) {
  const auto shape = buffer.dimensions();
  return {buffer.untyped_data(), dtype_of(buffer.element_type()), Dims(shape.begin(), shape.end())};
}

template <class T>
T checked(ffi::ErrorOr<T> result) {
  if (result.has_error()) throw std::invalid_argument(result.error().message());
  return *result;
}

/// An argument's attribute is named for what it holds: a buffer's position, or a scalar. Scalars
/// travel this way because JAX would round them to 32 bits as arrays.
std::optional<Input> read_input(const std::string& name, const ffi::RemainingArgs& buffers,
                                const ffi::Dictionary& attributes) {
  if (const std::string key = name + "_buffer"; attributes.contains(key)) {
    const auto position = checked(attributes.get<std::int64_t>(key));
    return Input(ConstView(view_of(checked(buffers.get<ffi::AnyBuffer>(position)))));
  }
  if (const std::string key = name + "_signed"; attributes.contains(key)) {
    return Input(Scalar(checked(attributes.get<std::int64_t>(key))));
  }
  if (const std::string key = name + "_unsigned"; attributes.contains(key)) {
    return Input(Scalar(static_cast<std::uint64_t>(checked(attributes.get<std::int64_t>(key)))));
  }
  if (const std::string key = name + "_parts"; attributes.contains(key)) {
    const auto parts = checked(attributes.get<ffi::Span<const double>>(key));
    return Input(parts.size() == 1 ? Scalar(parts[0]) : Scalar(std::complex(parts[0], parts[1])));
  }
  return std::nullopt;
}

ffi::Error handle(const Place& place, const ffi::RemainingArgs& buffers,
                  const ffi::AnyBuffer& result, const ffi::Dictionary& attributes) {
  try {
    const View out = view_of(result);
    Request request(operation_named(checked(attributes.get<std::string_view>("operation"))));
    request.x = read_input("x", buffers, attributes);
    request.a = read_input("a", buffers, attributes);
    request.initial = read_input("initial", buffers, attributes);
    request.offsets = read_input("offsets", buffers, attributes);
    const auto mask = checked(attributes.get<std::int64_t>("axes"));
    request.axes.emplace();
    for (int d = 0; d < max_rank; ++d) {
      if ((mask >> d & 1) != 0) request.axes->push_back(d);
    }
    request.dtype = out.dtype;
    request.exclusive = checked(attributes.get<bool>("exclusive"));
    request.reverse = checked(attributes.get<bool>("reverse"));
    request.include_initial = checked(attributes.get<bool>("include_initial"));
    request.keepdims = checked(attributes.get<bool>("keepdims"));
    run(place, request, out);
    return ffi::Error::Success();
  } catch (const std::logic_error& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const std::bad_alloc&) {
    return {ffi::ErrorCode::kResourceExhausted, "upsweep ran out of memory for a temporary array"};
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

/// XLA's memory, which it takes back when the handler returns and reuses in stream order.
class Scratch final : public Allocator {
 public:
  explicit Scratch(ffi::ScratchAllocator& source) : source_(source) {}

  void* allocate(std::size_t bytes) override {
    const std::optional<void*> memory = source_.Allocate(bytes, 16);
    if (!memory) throw std::bad_alloc();
    return *memory;
  }
  void deallocate(void* /*memory*/) noexcept override {}

 private:
  ffi::ScratchAllocator& source_;
};

ffi::Error on_cpu(ffi::RemainingArgs buffers, ffi::Result<ffi::AnyBuffer> result,
                  ffi::Dictionary attributes) {
  prefer_huge_pages(result->untyped_data(), result->size_bytes());
  return handle(Cpu{}, buffers, *result, attributes);
}

ffi::Error on_gpu(CUstream_st* stream, std::int32_t device, ffi::ScratchAllocator source,
                  ffi::RemainingArgs buffers, ffi::Result<ffi::AnyBuffer> result,
                  ffi::Dictionary attributes) {
  Scratch scratch(source);
  return handle(Cuda{.stream = stream, .device = device, .allocator = &scratch}, buffers, *result,
                attributes);
}

XLA_FFI_DEFINE_HANDLER(cpu_handler, on_cpu,
                       ffi::Ffi::Bind().RemainingArgs().Ret<ffi::AnyBuffer>().Attrs());

// Not marked as fit for command buffers: XLA's scratch would not outlive the capture.
XLA_FFI_DEFINE_HANDLER(gpu_handler, on_gpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::PlatformStream<CUstream_st*>>()
                           .Ctx<ffi::DeviceOrdinal>()
                           .Ctx<ffi::ScratchAllocator>()
                           .RemainingArgs()
                           .Ret<ffi::AnyBuffer>()
                           .Attrs());

}  // namespace

void* xla_cpu_handler() { return reinterpret_cast<void*>(cpu_handler); }
void* xla_gpu_handler() { return reinterpret_cast<void*>(gpu_handler); }

}  // namespace upsweep::python
