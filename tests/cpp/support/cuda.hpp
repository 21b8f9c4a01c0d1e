// Owners of CUDA's streams and graphs, for tests in a CUDA build.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>

#include "upsweep/place.hpp"

namespace upsweep::test::device {

/// Throws unless the call succeeded.
void check(cudaError_t status);

/// A stream that does not wait for the default one.
std::shared_ptr<CUstream_st> make_stream();

/// Captures the call's work, ready to launch.
std::shared_ptr<CUgraphExec_st> capture(const std::function<void(const Place&)>& call,
                                        cudaStream_t stream);

}  // namespace upsweep::test::device
