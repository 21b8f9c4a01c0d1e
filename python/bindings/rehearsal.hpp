// Checks a call whose arrays are being traced, and so have a dtype and a rank but no data.
#pragma once

#include "call.hpp"

namespace upsweep::python {

/// Runs the call on empty arrays, so that it raises what the real one would for its axes, options
/// and dtypes. Each array is given as (dtype, rank), and each dtype by its number. A recurrence may
/// leave its dtype open. Returns the result's.
DType rehearse(const Call& call);

}  // namespace upsweep::python
