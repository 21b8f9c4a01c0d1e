// The handlers behind jax.ffi. One serves every operation, which an attribute names.
#pragma once

namespace upsweep::python {

/// The addresses of two XLA_FFI_Handler functions.
void* xla_cpu_handler();
void* xla_gpu_handler();

}  // namespace upsweep::python
