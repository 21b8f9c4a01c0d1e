#include "eager.hpp"

#include <unistd.h>

#include <vector>

namespace upsweep::python {
namespace {

/// A host call on fewer elements is over sooner than another thread could take the GIL.
constexpr std::size_t brief_call_elements = 4096;

std::string device_name(int device) {
  return device == host ? "the CPU" : "GPU " + std::to_string(device);
}

/// Reads the arrays of a call, which must be one library's and on one device.
class ArrayReader {
 public:
  ArrayReader(const Library& library, Vouched vouched) : library_(library), vouched_(vouched) {}

  bool read(const char* name, nb::handle object, Array& array) {
    if (vouched_ == Vouched::no) {
      if (!library_.owns(object) || !library_.describe(object, array) ||
          !library_.is_plain(object, array)) {
        return false;
      }
    } else if (!library_.describe(object, array)) {
      throw std::invalid_argument(std::string(name) +
                                  " cannot be read in place: it must be a strided array on the CPU "
                                  "or a CUDA device, with every element aligned");
    }
    if (first_ == nullptr) {
      first_ = name;
      device_ = array.device;
    } else if (array.device != device_) {
      throw std::invalid_argument(std::string(name) + " is on " + device_name(array.device) +
                                  " and " + first_ + " is on " + device_name(device_) +
                                  ": all arrays must be on one device");
    }
    largest_ = std::max(largest_, count_of(array.view.shape));
    return true;
  }

  /// Reads an array or a scalar, and leaves `input` unset for None.
  bool read(const char* name, nb::handle object, std::optional<Input>& input) {
    if (object.is_none()) return true;
    if (const auto scalar = read_scalar(object)) {
      input.emplace(*scalar);
      return true;
    }
    Array array;
    if (!read(name, object, array)) return false;
    input.emplace(std::in_place_type<ConstView>, array.view);
    return true;
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] std::size_t largest() const { return largest_; }

 private:
  const Library& library_;
  Vouched vouched_;
  const char* first_ = nullptr;
  int device_ = host;
  std::size_t largest_ = 0;
};

/// As nb::gil_scoped_release, but safe on a daemon thread that outlives the interpreter.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python ends such a thread by unwinding it, which from here would abort the process. So it
      // waits for the exit, as it does in Python 3.14.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Makes a GPU the library's current one for a while, since that is where it allocates.
class DeviceScope {
 public:
  DeviceScope(const Library& library, int device)
      : library_(library),
        device_(device),
        previous_(device == host ? host : library.exchange_device(device)) {}
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (previous_ == device_) return;
    try {
      library_.restore_device(previous_);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("restoring the current GPU");
    }
  }

 private:
  const Library& library_;
  int device_;
  int previous_;
};

/// Temporary GPU memory from the library's own pool, which orders its reuse on the current stream.
/// All of it goes back at the end of the call, when the GIL is held again.
class Pool final : public Allocator {
 public:
  Pool(const Library& library, int device) : library_(library), device_(device) {}

  void* allocate(std::size_t bytes) override {
    const nb::gil_scoped_acquire interpreter;
    View view(nullptr, DType::uint8, {static_cast<std::int64_t>(bytes)});
    arrays_.push_back(library_.allocate(view, device_));
    return view.data;
  }
  void deallocate(void* /*memory*/) noexcept override {}

 private:
  const Library& library_;
  int device_;
  std::vector<nb::object> arrays_;
};

bool is_array(const std::optional<Input>& input) { return input && input->array() != nullptr; }

/// Reads every argument but `out`.
bool read_inputs(const Library& library, const Call& call, ArrayReader& arrays, Request& request) {
  const bool single = request.operation == Operation::cumsum || request.operation == Operation::sum;
  if (!call.read_options(request) || !arrays.read("a", call[Field::a], request.a) ||
      !arrays.read(single ? "x" : "b", call[Field::x], request.x) ||
      !arrays.read("initial", call[Field::initial], request.initial) ||
      !arrays.read("offsets", call[Field::offsets], request.offsets)) {
    return false;
  }
  if (!call[Field::dtype].is_none()) {
    request.dtype = library.dtype_from(call[Field::dtype]);
    if (!request.dtype) return false;
  }
  return request.x && (single || request.a) && (!request.offsets || is_array(request.offsets)) &&
         (is_array(request.x) || request.operation == Operation::add);
}

/// Gives a sum of unlike operands the dtype and the scalars that their library would.
void promote(const Library& library, const Call& call, Request& request) {
  if (is_array(request.a) && is_array(request.x) &&
      request.a->array()->dtype == request.x->array()->dtype) {
    return;
  }
  const nb::object promoted = library.promote(call[Field::a], call[Field::x], call[Field::out]);
  request.dtype = static_cast<DType>(nb::cast<int>(promoted[0]));
  if (!is_array(request.a)) request.a.emplace(read_scalar(nb::object(promoted[1])).value());
  if (!is_array(request.x)) request.x.emplace(read_scalar(nb::object(promoted[2])).value());
}

DType result_dtype(const Library& library, const Request& request, int device) {
  if (request.dtype) return *request.dtype;
  const DType input = request.x->array()->dtype;
  switch (request.operation) {
    case Operation::add: return input;
    case Operation::linear_scan: return recurrence_dtype(request);
    case Operation::linear_total: return DType::float64;
    default: return library.sum_dtype(input, device != host);
  }
}

}  // namespace

nb::object run_eagerly(const Library& library, const Call& call, Vouched vouched) {
  if (vouched == Vouched::no && library.is_watched()) return nb::none();
  Request request(call.operation());
  ArrayReader arrays(library, vouched);
  Array out;
  nb::object result = nb::borrow(call[Field::out]);
  const bool given = !result.is_none();
  if (!read_inputs(library, call, arrays, request) || (given && !arrays.read("out", result, out))) {
    return nb::none();
  }
  if (!out.writable) throw std::invalid_argument("out is read-only: it must be writable");
  if (request.operation == Operation::add && !request.dtype) promote(library, call, request);

  const int device = arrays.device();
  const DeviceScope scope(library, device);
  if (!given) {
    request.dtype = out.view.dtype = result_dtype(library, request, device);
    out.view.shape = result_shape(request);
    out.view.strides = result_strides(request, out.view.shape, library.layout(request.operation));
    result = library.allocate(out.view, device);
  }
  if (request.operation == Operation::add) {
    for (Input* addend : {&*request.a, &*request.x}) {
      if (auto* scalar = std::get_if<Scalar>(addend)) {
        library.round_addend(*scalar, out.view.dtype, device);
      }
    }
  }
  if (device == host &&
      std::max(arrays.largest(), count_of(out.view.shape)) < brief_call_elements) {
    run(Cpu{}, request, out.view);
  } else {
    Pool pool(library, device);
    const Place place = device == host ? Place(Cpu{}) : Place(library.place(device, pool));
    // Even a launch can block, when the GPU's queue is full.
    const WithoutGil released;
    run(place, request, out.view);
  }
  if (given) library.mark_written(result);
  return result;
}

}  // namespace upsweep::python
