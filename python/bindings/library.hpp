// What an eager call needs from the library that its arrays belong to.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <memory>

#include "memory.hpp"
#include "request.hpp"

namespace upsweep::python {

namespace nb = nanobind;

/// The device number of host memory.
inline constexpr int host = -1;

inline constexpr int dtype_count = static_cast<int>(DType::complex128) + 1;

struct Array {
  View view;
  int device = host;
  bool writable = true;
};

/// Each library has an adapter in upsweep._adapters, whose attributes its constructor reads.
class Library {
 public:
  explicit Library(nb::handle adapter);
  virtual ~Library() = default;

  /// Whether this is exactly one of the library's array types. A subclass may mean anything.
  [[nodiscard]] virtual bool owns(nb::handle object) const = 0;
  /// Whether something is watching the library's calls, and would miss one that went around it.
  [[nodiscard]] virtual bool is_watched() const { return false; }
  /// Whether an array means no more than its memory.
  [[nodiscard]] virtual bool is_plain(nb::handle /*object*/, const Array& /*array*/) const {
    return true;
  }
  /// Fills in a new `array`, unless the object has no strided view of a known dtype.
  virtual bool describe(nb::handle object, Array& array) const = 0;

  /// What the library sums an array of this dtype in. NumPy's rule, unless overridden.
  [[nodiscard]] virtual DType sum_dtype(DType input, bool on_gpu) const;
  /// Rounds a scalar addend, where `promote` has not and the library would.
  virtual void round_addend(Scalar& /*addend*/, DType /*result*/, int /*device*/) const {}
  [[nodiscard]] virtual Layout layout(Operation operation) const = 0;
  /// A new array like `view`, whose data it sets. A GPU must be the current one.
  virtual nb::object allocate(View& view, int device) const = 0;
  virtual void mark_written(nb::handle /*object*/) const {}

  /// The library's current stream on a GPU, with `pool` if the library's memory may serve there.
  virtual Cuda place(int device, Allocator& pool) const;
  /// Makes a GPU the current one, and returns the one that was.
  [[nodiscard]] virtual int exchange_device(int device) const;
  /// Goes back to the one that was.
  virtual void restore_device(int device) const;

  [[nodiscard]] std::optional<DType> dtype_from(nb::handle object) const;
  [[nodiscard]] nb::handle object_for(DType type) const;
  /// The dtype of a + b, then a and b as they enter a sum that goes to `out`, which may be None.
  [[nodiscard]] nb::object promote(nb::handle a, nb::handle b, nb::handle out) const {
    return promote_(a, b, out);
  }

 private:
  nb::dict codes_;
  nb::dict dtypes_;
  nb::object promote_;
  /// The entries of `dtypes_` used so far, which are quicker to find here. The GIL guards them.
  mutable std::array<nb::handle, dtype_count> used_{};
};

/// Turns strides in bytes into strides in elements. False if an element is not aligned.
bool count_strides_in_elements(View& view);

nb::object to_tuple(const Dims& dims);

inline bool is_true(const nb::object& answer) { return static_cast<bool>(nb::bool_(answer)); }

/// An attribute's name, in the form that is quickest to look up.
inline nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

std::unique_ptr<Library> make_numpy(nb::handle adapter);
std::unique_ptr<Library> make_torch(nb::handle adapter);
std::unique_ptr<Library> make_cupy(nb::handle adapter);

}  // namespace upsweep::python
