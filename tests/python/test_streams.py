"""The GPU promises, through torch and CuPy: the current stream, no waiting, and graphs."""

import contextlib
import time

import numpy as np
import pytest

import oracle
import strategies
import upsweep
from array_kinds import CuPy, Torch
from processes import run_python

pytestmark = pytest.mark.gpu

# Holds its stream until the host sets flags[0]. If that takes seconds, it sets flags[1] and ends.
GATE = """
extern "C" __global__ void gate(volatile int* flags) {
  const long long start = clock64();
  while (flags[0] == 0) {
    if (clock64() - start > 20000000000LL) { flags[1] = 1; return; }
  }
}
"""


class Stream:
    """A new stream, which torch and CuPy can both work on."""

    def __init__(self, kind):
        self.cupy = pytest.importorskip("cupy")
        self.torch = None if isinstance(kind, CuPy) else kind.module
        self.own = self.cupy.cuda.Stream(non_blocking=True)
        # The stream does not wait for the default one, which made the test's arrays.
        self.cupy.cuda.runtime.deviceSynchronize()

    def current(self):
        """Makes it current for the library under test alone."""
        if self.torch is None:
            return self.own
        return self.torch.cuda.stream(self.torch.cuda.ExternalStream(self.own.ptr))

    @contextlib.contextmanager
    def held(self):
        """Nothing queued inside runs before the end. Fails if the host waited for any of it."""
        memory = self.cupy.cuda.alloc_pinned_memory(8)
        flags = np.frombuffer(memory, np.int32, 2)
        flags[:] = 0
        with self.own:
            self.cupy.RawKernel(GATE, "gate")((1,), (1,), (np.uint64(memory.ptr),))
        try:
            yield
        finally:
            flags[0] = 1
            self.own.synchronize()
        assert flags[1] == 0, "a call waited for the GPU"

    def capture(self, work):
        """Captures work() and returns a function that replays it on a given Stream."""
        if self.torch is None:
            with self.own:
                self.own.begin_capture()
                work()
                graph = self.own.end_capture()
            return lambda stream: graph.launch(stream.own)

        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph, stream=self.torch.cuda.ExternalStream(self.own.ptr)):
            work()

        def replay(stream):
            with stream.current():
                graph.replay()

        return replay

    def copy(self, source, target):
        """Queues a copy that owes nothing to upsweep."""
        addresses = [x.data.ptr if self.torch is None else x.data_ptr() for x in (target, source)]
        runtime = self.cupy.cuda.runtime
        runtime.memcpyAsync(*addresses, source.nbytes, runtime.memcpyDeviceToDevice, self.own.ptr)


OPERATIONS = pytest.mark.parametrize(
    "operation",
    [
        lambda x, offsets: upsweep.cumsum(x),
        lambda x, offsets: upsweep.sum(x),
        lambda x, offsets: upsweep.add(x, x),
        lambda x, offsets: upsweep.linear_scan(x, x, offsets=offsets, initial=x[:1]),
        lambda x, offsets: upsweep.sum(x, offsets=offsets),
        lambda x, offsets: upsweep.sum(x.reshape(64, 64, -1), (0, 2)),
    ],
    ids=["cumsum", "sum", "add", "linear_scan", "segments", "with_temporary"],
)


def operands(kind, seed):
    x = strategies.values((2**21,), np.dtype("float32"), seed)
    return kind.put(x), kind.put(np.array([0, 1000, 2**21]))


@OPERATIONS
def test_work_joins_the_current_stream_without_waiting(gpu_kind, operation):
    (x, offsets), (later, _) = operands(gpu_kind, 0), operands(gpu_kind, 1)
    expected = gpu_kind.get(operation(later, offsets))
    stream = Stream(gpu_kind)
    with stream.current():
        operation(x, offsets)  # Fills the stream's pools.
    with stream.held(), stream.current():
        stream.copy(later, x)
        result = operation(x, offsets)
        time.sleep(0.05)  # Work on any other stream would now have read the old x.
    oracle.assert_same_bits(gpu_kind.get(result), expected)


def test_many_large_scans_queue_up():
    torch = pytest.importorskip("torch")
    x = torch.ones(2**27, dtype=torch.int64, device="cuda").view(torch.uint64)
    out = upsweep.cumsum(x, dtype=torch.uint64)
    out.view(torch.int64).zero_()
    stream = Stream(Torch("cuda"))
    with stream.held(), stream.current():
        for _ in range(32):
            upsweep.cumsum(x, out=out)
    assert out.view(torch.int64)[-1] == 2**27


def test_a_replay_sees_new_input(gpu_kind):
    x, out = gpu_kind.put(np.arange(1, 7, dtype=np.float32)), gpu_kind.put(np.zeros((), np.float32))
    changed = gpu_kind.put(np.float32([2]))
    stream = Stream(gpu_kind)
    replay = stream.capture(lambda: upsweep.sum(x, out=out))
    for total in (21, 22):
        replay(stream)
        stream.copy(changed, x)
        stream.own.synchronize()
        assert gpu_kind.get(out) == total


@OPERATIONS
def test_graphs_from_one_stream_replay_side_by_side(gpu_kind, operation):
    inputs = [operands(gpu_kind, seed) for seed in range(2)]
    expected = [gpu_kind.get(operation(*own)) for own in inputs]
    streams = [Stream(gpu_kind) for _ in inputs]
    results = []
    replays = [
        streams[0].capture(lambda own=own: results.append(operation(*own))) for own in inputs
    ]
    for _ in range(20):
        for replay, stream in zip(replays, streams, strict=True):
            replay(stream)
    for result, own, stream in zip(results, expected, streams, strict=True):
        stream.own.synchronize()
        oracle.assert_same_bits(gpu_kind.get(result), own)


FIRST_CALLS = {
    "torch": """
        import torch, upsweep
        x = torch.ones(2**21, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = upsweep.cumsum(x)
        graph.replay()
        graph.replay()
        print(result[-1].item())
    """,
    "cupy": """
        import cupy, numpy, upsweep
        x = cupy.asarray(numpy.ones(2**21, numpy.float32))
        cupy.cuda.runtime.deviceSynchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            result = upsweep.cumsum(x)
            graph = stream.end_capture()
            graph.launch()
            graph.launch()
            print(result.get()[-1])
    """,
}


@pytest.mark.parametrize("library", FIRST_CALLS)
def test_capture_as_the_first_call_of_a_process(library):
    pytest.importorskip(library)
    assert float(run_python(FIRST_CALLS[library]).stdout) == 2**21


def test_temporaries_come_from_cupy_and_go_back():
    cupy = pytest.importorskip("cupy")
    x, pool = cupy.asarray(np.ones(2**20, np.float32)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        upsweep.cumsum(x[:-1], out=x[1:])
    assert pool.total_bytes() >= x[1:].nbytes
    assert pool.used_bytes() == 0
    assert x.get()[-1] == 2**20 - 1


@pytest.mark.parametrize(
    ("call", "offsets"),
    [
        ("cumsum(x, offsets=offsets)", [0, 7000, 3000, 10000]),
        ("sum(x, offsets=offsets)", [0, 2**40]),
        ("linear_scan(0.5, x, offsets=offsets)", [-5, 10000]),
        ("sum(x.repeat(100), offsets=offsets)", [0, 700_000, 300_000, 10**6]),
        ("sum(x.repeat(100), offsets=offsets)", [0, 20, 10, 10**6]),
        ("sum(x.repeat(100), offsets=offsets)", [0, -(2**63), 2**63 - 1, 10**6]),
        ("sum(x.repeat(1000, 1), 0, offsets=offsets)", [0, 20, 10, 1000]),
        ("sum(x.repeat(1000, 1), 0, offsets=offsets)", [0, 20, 999]),
    ],
)
def test_bad_offsets_trap_with_a_message(call, offsets):
    pytest.importorskip("torch")
    script = f"""
        import torch, upsweep
        x, offsets = torch.ones(10000, device="cuda"), torch.tensor({offsets}, device="cuda")
        upsweep.{call}
        torch.cuda.synchronize()
    """
    done = run_python(script, check=False)
    assert done.returncode != 0
    assert "offsets must start at 0" in done.stdout + done.stderr
