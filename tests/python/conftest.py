import os

import pytest
from hypothesis import HealthCheck, settings

import upsweep
from array_kinds import kinds

# JAX would otherwise take most of the GPU from torch, CuPy and the other test processes.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

kind = kinds("numpy", "torch", "cupy", "jax")
mutable_kind = kinds("numpy", "torch", "cupy")
torch_kind = kinds("torch")
jax_kind = kinds("jax")
gpu_kind = kinds("torch-gpu", "cupy")


@pytest.fixture
def device(torch_kind):
    return torch_kind.device


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not upsweep.info().gpu:
        pytest.skip("needs a GPU, and upsweep built with CUDA")
