import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracle
import upsweep
from sharding import DASK_SAMPLE, EXTREME_RECURRENCES, SCAN_OPTIONS, rounded_once

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

CHUNKS = ((0, 3, 1, 0, 5, 0), (2, 0, 4), (5,))
SHAPE = tuple(map(sum, CHUNKS))


@pytest.fixture(autouse=True)
def serial():
    with dask.config.set(scheduler="synchronous"):
        yield


def whole_numbers(dtype="float32", shape=SHAPE):
    return np.random.default_rng(0).integers(0, 9, shape).astype(dtype)


def computed(lazy):
    """The result, after checking that each chunk is what the lazy array says it is."""
    assert isinstance(lazy, da.Array)
    indices = list(np.ndindex(lazy.numblocks))
    chunks = dask.compute(*lazy.to_delayed().ravel())
    for index, chunk in zip(indices, chunks, strict=True):
        shape = tuple(extents[i] for extents, i in zip(lazy.chunks, index, strict=True))
        assert (chunk.shape, chunk.dtype) == (shape, lazy.dtype)
    return lazy.compute()


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_cumsum(axis, options):
    x = whole_numbers()
    result = computed(upsweep.cumsum(da.from_array(x, CHUNKS), axis, **options))
    assert_array_equal(result, oracle.cumsum(x, axis, **options), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint64", "float16", "complex64"])
def test_dtypes_are_numpy_s(dtype):
    x = whole_numbers(dtype)
    lazy = da.from_array(x, CHUNKS)
    assert_array_equal(computed(upsweep.cumsum(lazy, 0)), x.cumsum(0), strict=True)
    assert_array_equal(computed(upsweep.sum(lazy, 0)), x.sum(0), strict=True)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0.9, 0.9, 1.9], "int32", [0, 0, 1]),
        ([1 + 2**-30, -1, 0], "float32", [1, 0, 0]),
        ([100, 100, 100], "int8", [100, -56, 44]),
        ([2**62, 2**62, 2**62], "int64", [2**62, -(2**63), -(2**62)]),
        ([1, -1, 0], "bool", [True, True, True]),
    ],
)
def test_dtype_converts_first_and_integers_wrap(values, dtype, expected):
    lazy = da.from_array(np.array(values), 1)
    assert computed(upsweep.cumsum(lazy, dtype=dtype)).tolist() == expected
    assert computed(upsweep.sum(lazy, dtype=dtype)) == expected[-1]


def test_a_negative_start_does_not_cancel_a_true():
    lazy = da.from_array(np.array([True, False]), 1)
    assert computed(upsweep.cumsum(lazy, dtype=bool, initial=-1)).all()


def test_what_a_mask_leaves():
    x = da.arange(4.0, chunks=2)
    assert not np.signbit(upsweep.sum(x[x > 9]).compute())
    assert np.signbit(upsweep.sum(-x[x == 0]).compute())
    assert upsweep.add(x[x > 1], x.sum()).compute().tolist() == [8, 9]
    assert upsweep.linear_scan(x.sum(), x[x > 0]).compute().tolist() == [1, 8, 51]
    three = x[x > 2].compute_chunk_sizes()
    assert upsweep.add(x, three).compute().tolist() == [3, 4, 5, 6]
    assert upsweep.cumsum(x[:, None], 1, initial=three).compute()[:, 0].tolist() == [3, 4, 5, 6]


def test_the_carry_is_float64():
    x = np.random.default_rng(0).random(4096, "float32")
    lazy, expected = da.from_array(x, 16), rounded_once(x)
    assert_array_equal(upsweep.cumsum(lazy).compute(), expected, strict=True)
    assert upsweep.sum(lazy).compute() == expected[-1]


def test_bits_do_not_depend_on_the_scheduler_or_its_settings():
    lazy = da.from_array(np.random.default_rng(0).normal(size=50_000), 700)

    def results(**settings):
        with dask.config.set(**settings):
            return [
                function(lazy).compute().tobytes() for function in (upsweep.cumsum, upsweep.sum)
            ]

    assert results(scheduler="threads", split_every=2) == results(scheduler="synchronous")


def test_signs_of_zero():
    zeros = da.from_array(np.full(3, -0.0), ((0, 1, 0, 2),))
    assert np.signbit(upsweep.cumsum(zeros).compute()).all()
    assert np.signbit(upsweep.sum(zeros).compute())
    assert not np.signbit(upsweep.cumsum(zeros, exclusive=True).compute()[0])
    assert not np.signbit(upsweep.sum(zeros[:0]).compute())


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, (0, -1), ()])
def test_sum(axis, keepdims):
    x = whole_numbers()
    result = computed(upsweep.sum(da.from_array(x, CHUNKS), axis, keepdims=keepdims))
    assert_array_equal(result, x.sum(axis, keepdims=keepdims), strict=True)


@pytest.mark.parametrize(
    "other",
    [2, np.float64(2), [1, 2, 3, 4, 5], whole_numbers("int8"), whole_numbers(shape=(9, 1, 1))],
    ids=lambda other: f"{type(other).__name__}{np.shape(other)}",
)
def test_add(other):
    x = whole_numbers()
    lazy = da.from_array(x, CHUNKS)
    operands = [other, da.from_array(other, 2)] if isinstance(other, np.ndarray) else [other]
    for operand in operands:
        assert_array_equal(computed(upsweep.add(lazy, operand)), x + other, strict=True)
        assert_array_equal(computed(upsweep.add(operand, lazy)), x + other, strict=True)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("a_shape", [(), (5,), (9, 1, 1), SHAPE])
@pytest.mark.parametrize("axis", [0, 1])
def test_linear_scan(axis, a_shape, reverse):
    generator = np.random.default_rng(0)
    a, b, initial = (generator.normal(size=shape) for shape in (a_shape, SHAPE, 5))
    lazy_a = da.from_array(a, 4) if a_shape else float(a)
    result = upsweep.linear_scan(
        lazy_a, da.from_array(b, CHUNKS), axis, reverse=reverse, initial=initial
    )
    assert_allclose(
        computed(result), oracle.scan(a, b, axis, reverse=reverse, initial=initial), rtol=1e-12
    )


@pytest.mark.parametrize(("a", "b", "initial"), EXTREME_RECURRENCES)
def test_products_out_of_range_behave_as_in_the_loop(a, b, initial):
    result = upsweep.linear_scan(a, da.from_array(np.array(b), 3), initial=initial)
    assert_allclose(result.compute(), oracle.scan(a, np.array(b), 0, initial=initial), rtol=1e-12)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [8, 30, 200])
def test_carries_between_groups_of_chunks(length, reverse):
    generator = np.random.default_rng(0)
    a, b = generator.uniform(0.99, 1.01, 40 * length), generator.random(40 * length)
    lazy, options = da.from_array(b, length), {"reverse": reverse, "initial": 7}
    expected = oracle.cumsum(b, 0, **options), oracle.scan(a, b, 0, **options)
    results = upsweep.cumsum(lazy, **options), upsweep.linear_scan(a, lazy, **options)
    assert_allclose(dask.compute(*results), expected, rtol=1e-12)


def test_the_manual_s_sample():
    exec(DASK_SAMPLE, {})


def test_initial_may_be_lazy():
    x, initial = whole_numbers(), whole_numbers(shape=(9, 1))
    result = upsweep.cumsum(da.from_array(x, CHUNKS), 1, initial=da.from_array(initial, 2))
    assert_array_equal(computed(result), oracle.cumsum(x, 1, initial=initial))


def test_offsets_along_an_axis_in_one_chunk():
    x, initial = whole_numbers(), np.array([10, 20, 30])
    lazy, offsets = da.from_array(x, CHUNKS), [0, 2, 2, 5]
    parts = np.split(x, offsets[1:-1], 2)
    totals = np.stack([part.sum(2) for part in parts], 2)
    assert_array_equal(computed(upsweep.sum(lazy, 2, offsets=offsets)), totals)
    sums = np.concatenate([part.cumsum(2) + initial[i] for i, part in enumerate(parts)], 2)
    assert_array_equal(computed(upsweep.cumsum(lazy, 2, offsets=offsets, initial=initial)), sums)


def test_chunks_of_unknown_size():
    lazy = da.arange(20, chunks=3)
    kept = lazy[lazy % 7 == 6]
    assert upsweep.cumsum(kept).compute().tolist() == [6, 19]
    assert upsweep.sum(kept).compute() == 19
    assert upsweep.add(kept, kept).compute().tolist() == [12, 26]


def test_no_dimensions():
    lazy = da.from_array(np.array(3.0))
    assert_array_equal(computed(upsweep.cumsum(lazy)), upsweep.cumsum(np.array(3.0)), strict=True)
    assert computed(upsweep.linear_scan(0.5, lazy, initial=2)) == 4
    assert computed(upsweep.sum(lazy)) == 3


def test_nothing_runs_until_asked_and_calls_keep_their_own_keys():
    seen = []

    def watch(chunk):
        seen.append(chunk)
        return chunk

    lazy = da.ones(4, chunks=2).map_blocks(watch, meta=np.empty(0))
    calls = [upsweep.cumsum(lazy), upsweep.cumsum(lazy, initial=1), upsweep.add(lazy, 1)]
    calls += [upsweep.sum(lazy), upsweep.sum(lazy, dtype="int8"), upsweep.add(lazy, 2)]
    assert not seen
    assert len({call.name for call in calls}) == len(calls)
    assert [result.max() for result in dask.compute(*calls)] == [4, 5, 2, 4, 4, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: upsweep.cumsum(x), ValueError, "axis"),
        (lambda x: upsweep.cumsum(x, 3), IndexError, "axis"),
        (lambda x: upsweep.cumsum(x, 0, out=x), TypeError, "dask.array.store"),
        (lambda x: upsweep.cumsum(x, 0, offsets=[0, 9]), ValueError, "single chunk"),
        (lambda x: upsweep.sum(x, 2, offsets=da.arange(2)), TypeError, "compute it first"),
        (lambda x: upsweep.cumsum(x, 0, initial=np.ones(4)), ValueError, "initial has shape"),
        (lambda x: upsweep.add(x, np.ones(4)), ValueError, "broadcast"),
        (lambda x: upsweep.linear_scan(0.5, x.astype(int), 0), TypeError, "float"),
        (lambda x: upsweep.sum(da.ma.masked_less(x, 1)), TypeError, "masked"),
    ],
)
def test_bad_input_is_refused_at_once(call, error, message):
    with pytest.raises(error, match=message):
        call(da.from_array(whole_numbers(), CHUNKS))


@pytest.mark.gpu
def test_cupy_chunks():
    cupy = pytest.importorskip("cupy")
    x = whole_numbers()
    lazy = da.from_array(cupy.asarray(x), CHUNKS, asarray=False)
    assert_array_equal(upsweep.cumsum(lazy, 0).compute().get(), x.cumsum(0))
    assert_array_equal(upsweep.sum(lazy, 0).compute().get(), x.sum(0))
    assert_array_equal(upsweep.add(lazy, 1).compute().get(), x + 1)
    assert_array_equal(upsweep.linear_scan(0.5, lazy, 0).compute().get(), oracle.scan(0.5, x, 0))


def test_a_worker_killed_midway_changes_nothing(tmp_path):
    distributed = pytest.importorskip("distributed")
    x, killed = np.random.default_rng(0).random(4096, "float32"), tmp_path / "killed"

    def die_once(chunk, block_id):
        if block_id == (16,) and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    result = upsweep.cumsum(da.from_array(x, 128)).map_blocks(die_once, meta=x[:0])
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_array_equal(client.compute(result).result(timeout=120), rounded_once(x))
    assert killed.exists()


def test_the_example_scans_more_than_the_workers_may_hold(tmp_path):
    pytest.importorskip("distributed")
    example = Path(__file__).parents[2] / "examples" / "larger_than_memory.py"
    command = [sys.executable, example, "--gibibytes", "1.5", "--directory", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = dict(line.split(": ") for line in done.stdout.splitlines())
    peak, limit = (int(figures[name].split()[0]) for name in ("peak of a worker", "its limit"))
    assert peak < limit <= 1536 / 4
    assert float(figures["relative error of the last sum"]) <= 2**-24
