// CuPy arrays, through their attributes: CuPy has no C API, and its DLPack export costs more.
#include "library.hpp"

namespace upsweep::python {
namespace {

Dims to_dims(nb::handle tuple) {
  Dims dims;
  for (const nb::handle value : nb::borrow<nb::tuple>(tuple)) {
    dims.push_back(nb::cast<std::int64_t>(value));
  }
  return dims;
}

class CuPy final : public Library {
 public:
  explicit CuPy(nb::handle adapter)
      : Library(adapter),
        array_type_(adapter.attr("ARRAY_TYPE")),
        current_stream_(adapter.attr("current_stream")),
        exchange_device_(adapter.attr("exchange_device")) {}

  [[nodiscard]] bool owns(nb::handle object) const override {
    return object.type().is(array_type_);
  }

  bool describe(nb::handle object, Array& array) const override {
    const auto type = dtype_from(nb::getattr(object, dtype_));
    if (!type) return false;
    const nb::object memory = nb::getattr(object, data_);
    array.view.data = address_of(memory);
    array.view.dtype = *type;
    array.view.shape = to_dims(nb::getattr(object, shape_));
    array.view.strides = to_dims(nb::getattr(object, strides_));
    array.device = nb::cast<int>(nb::getattr(memory, device_id_));
    return count_strides_in_elements(array.view);
  }

  [[nodiscard]] Layout layout(Operation /*operation*/) const override { return Layout::row_major; }

  nb::object allocate(View& view, int /*device*/) const override {
    nb::object array = array_type_(to_tuple(view.shape), object_for(view.dtype));
    view.data = address_of(nb::getattr(array, data_));
    return array;
  }

  Cuda place(int device, Allocator& pool) const override {
    const nb::object answer = current_stream_(device);
    // CuPy's pool knows nothing of graphs: it would hand a graph's scratch to someone else.
    const bool capturing = is_true(answer[1]);
    return {.stream = reinterpret_cast<CUstream_st*>(nb::cast<std::intptr_t>(answer[0])),
            .device = device,
            .allocator = capturing ? nullptr : &pool};
  }

  [[nodiscard]] int exchange_device(int device) const override {
    return nb::cast<int>(exchange_device_(device));
  }

 private:
  [[nodiscard]] void* address_of(nb::handle memory) const {
    return reinterpret_cast<void*>(nb::cast<std::intptr_t>(nb::getattr(memory, ptr_)));
  }

  nb::object array_type_;
  nb::object current_stream_;
  nb::object exchange_device_;
  nb::object data_ = interned("data");
  nb::object device_id_ = interned("device_id");
  nb::object dtype_ = interned("dtype");
  nb::object ptr_ = interned("ptr");
  nb::object shape_ = interned("shape");
  nb::object strides_ = interned("strides");
};

}  // namespace

std::unique_ptr<Library> make_cupy(nb::handle adapter) { return std::make_unique<CuPy>(adapter); }

}  // namespace upsweep::python
