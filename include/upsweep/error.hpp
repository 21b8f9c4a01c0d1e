// Bad shapes and values throw std::invalid_argument, and a bad axis std::out_of_range.
#pragma once

#include <stdexcept>

namespace upsweep {

/// An argument has a dtype that the operation cannot take.
struct DTypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// A CUDA call failed, or the library was built without CUDA. The message has the error's name.
struct CudaError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace upsweep
