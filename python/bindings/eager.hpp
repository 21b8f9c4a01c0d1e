// Runs a call on arrays that hold data: reads them, allocates the result and starts the work.
#pragma once

#include "call.hpp"
#include "library.hpp"

namespace upsweep::python {

/// Who vouches for the arrays: that they mean no more than their memory, and that nothing in their
/// library needs to see the call.
enum class Vouched : bool { no, by_adapter };

/// The result, or None for a call that the library's adapter must handle.
nb::object run_eagerly(const Library& library, const Call& call, Vouched vouched);

}  // namespace upsweep::python
