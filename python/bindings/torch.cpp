// torch tensors, through DLPack's C exchange API.
#include <dlpack/dlpack.h>

#include "library.hpp"
#include "upsweep/detail/numbers.hpp"

namespace upsweep::python {
namespace {

std::optional<DType> dtype_of(DLDataType type) {
  const auto sized = [&](std::initializer_list<DType> candidates) -> std::optional<DType> {
    for (const DType candidate : candidates) {
      if (size_of(candidate) * 8 == type.bits && type.lanes == 1) return candidate;
    }
    return std::nullopt;
  };
  switch (type.code) {
    case kDLBool: return sized({DType::boolean});
    case kDLInt: return sized({DType::int64, DType::int32, DType::int16, DType::int8});
    case kDLUInt: return sized({DType::uint8, DType::uint16, DType::uint32, DType::uint64});
    case kDLFloat: return sized({DType::float32, DType::float16, DType::float64});
    case kDLBfloat: return sized({DType::bfloat16});
    case kDLComplex: return sized({DType::complex64, DType::complex128});
    default: return std::nullopt;
  }
}

class Torch final : public Library {
 public:
  explicit Torch(nb::handle adapter)
      : Library(adapter),
        api_(static_cast<const DLPackExchangeAPI*>(
            nb::cast<nb::capsule>(adapter.attr("EXCHANGE_API")).data("dlpack_exchange_api"))),
        tensor_type_(adapter.attr("ARRAY_TYPE")),
        parameter_type_(adapter.attr("PARAMETER_TYPE")),
        watchers_(nb::cast<nb::tuple>(adapter.attr("WATCHERS"))),
        forward_ad_(adapter.attr("forward_ad")),
        has_function_mode_(adapter.attr("has_function_mode")),
        is_exporting_(adapter.attr("is_exporting")),
        is_grad_enabled_(adapter.attr("is_grad_enabled")),
        is_autocasting_(adapter.attr("is_autocasting")),
        is_negated_(tensor_type_.attr("is_neg")),
        is_conjugated_(tensor_type_.attr("is_conj")),
        empty_on_cpu_(adapter.attr("empty_on_cpu")),
        empty_on_gpu_(adapter.attr("empty_on_gpu")),
        increment_version_(adapter.attr("increment_version")),
        exchange_device_(adapter.attr("exchange_device")),
        restore_device_(adapter.attr("restore_device")) {
    if (api_->header.version.major != DLPACK_MAJOR_VERSION) {
      throw nb::import_error("this torch speaks a later DLPack than upsweep does: upgrade upsweep");
    }
  }

  [[nodiscard]] bool owns(nb::handle object) const override {
    return object.type().is(tensor_type_) || object.type().is(parameter_type_);
  }

  [[nodiscard]] bool is_watched() const override {
    for (const nb::handle watcher : watchers_) {
      if (is_true(watcher())) return true;
    }
    // torch.set_default_device is a function mode too, and has no interest in this call.
    if (is_true(has_function_mode_()) && is_true(is_exporting_())) return true;
    return nb::cast<int>(nb::getattr(forward_ad_, current_level_)) >= 0;
  }

  [[nodiscard]] bool is_plain(nb::handle object, const Array& array) const override {
    // Efficient zeros and functional wrappers have a shape but no memory.
    if (array.view.data == nullptr && count_of(array.view.shape) != 0) return false;
    if (is_true(nb::getattr(object, requires_grad_)) && is_true(is_grad_enabled_())) return false;
    if (is_complex(array.view.dtype) && is_true(is_conjugated_(object))) return false;
    return !is_true(is_negated_(object));
  }

  bool describe(nb::handle object, Array& array) const override {
    DLTensor tensor;
    if (api_->dltensor_from_py_object_no_sync(object.ptr(), &tensor) != 0) {
      PyErr_Clear();  // The adapter finds out why, and says it better.
      return false;
    }
    const auto type = dtype_of(tensor.dtype);
    const DLDeviceType device = tensor.device.device_type;
    if (!type || (device != kDLCPU && device != kDLCUDAHost && device != kDLCUDA)) return false;
    array.view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
    array.view.dtype = *type;
    for (int d = 0; d < tensor.ndim; ++d) {
      array.view.shape.push_back(tensor.shape[d]);
      array.view.strides.push_back(tensor.strides[d]);
    }
    array.device = device == kDLCUDA ? tensor.device.device_id : host;
    return true;
  }

  [[nodiscard]] DType sum_dtype(DType input, bool on_gpu) const override {
    if (!is_float(input) && !is_complex(input)) return DType::int64;
    const bool autocast = on_gpu && size_of(input) == 2 && is_true(is_autocasting_());
    return autocast ? DType::float32 : input;
  }

  /// torch adds a scalar to 16-bit floats as a float32 on a GPU, but rounds it first on the CPU.
  void round_addend(Scalar& addend, DType result, int device) const override {
    if (device != host || !is_float(result) || size_of(result) != 2) return;
    if (std::holds_alternative<std::complex<double>>(addend.value)) return;  // To be refused.
    using detail::convert;
    const float value =
        std::visit([](auto number) { return static_cast<float>(std::real(number)); }, addend.value);
    addend = result == DType::float16 ? convert<float>(convert<Float16>(value))
                                      : convert<float>(convert<BFloat16>(value));
  }

  [[nodiscard]] Layout layout(Operation operation) const override {
    return operation == Operation::add ? Layout::first_input : Layout::row_major;
  }

  /// Not the exchange API's allocator: its tensors wrap foreign memory, so that resize_ fails on
  /// them and record_stream does nothing.
  nb::object allocate(View& view, int device) const override {
    const nb::object& empty = device == host ? empty_on_cpu_ : empty_on_gpu_;
    nb::object result = empty(to_tuple(view.shape), to_tuple(view.strides), object_for(view.dtype));
    DLTensor tensor;
    if (api_->dltensor_from_py_object_no_sync(result.ptr(), &tensor) != 0) throw nb::python_error();
    view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
    if (device == host) prefer_huge_pages(view.data, count_of(view.shape) * size_of(view.dtype));
    return result;
  }

  void mark_written(nb::handle object) const override {
    increment_version_(nb::make_tuple(object));
  }

  Cuda place(int device, Allocator& pool) const override {
    void* stream = nullptr;
    if (api_->current_work_stream(kDLCUDA, device, &stream) != 0) throw nb::python_error();
    return {.stream = static_cast<CUstream_st*>(stream), .device = device, .allocator = &pool};
  }

  [[nodiscard]] int exchange_device(int device) const override {
    return nb::cast<int>(exchange_device_(device));
  }

  void restore_device(int device) const override { restore_device_(device); }

 private:
  const DLPackExchangeAPI* api_;
  nb::object tensor_type_;
  nb::object parameter_type_;
  nb::tuple watchers_;
  nb::object forward_ad_;
  nb::object has_function_mode_;
  nb::object is_exporting_;
  nb::object is_grad_enabled_;
  nb::object is_autocasting_;
  nb::object is_negated_;
  nb::object is_conjugated_;
  nb::object empty_on_cpu_;
  nb::object empty_on_gpu_;
  nb::object increment_version_;
  nb::object exchange_device_;
  nb::object restore_device_;
  nb::object current_level_ = interned("_current_level");
  nb::object requires_grad_ = interned("requires_grad");
};

}  // namespace

std::unique_ptr<Library> make_torch(nb::handle adapter) { return std::make_unique<Torch>(adapter); }

}  // namespace upsweep::python
