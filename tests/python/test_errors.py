"""Bad input raises an error that names the argument, before anything is written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import upsweep
from array_kinds import Jax, NumPy, Torch

X = np.ones((2, 3), np.float32)
INTEGERS = np.ones((2, 3), np.int32)


def recurrence(b, *arguments, **options):
    return upsweep.linear_scan(0.5, b, *arguments, **options)


def plus_one(a, **options):
    return upsweep.add(a, 1, **options)


WITH_AXIS = [
    ({"axis": 2}, IndexError, "axis 2 is out of range"),
    ({"axis": -3}, IndexError, "axis -3 is out of range"),
    ({"axis": 2**70}, IndexError, "axis .* is out of range"),
    ({"axis": 1.0}, TypeError, "axis is 1.0"),
    ({"axis": True}, TypeError, "axis is True"),
    ({"axis": 0, "dim": 0}, TypeError, "axis is 0 and dim is 0"),
    ({"axis": 1, "dtype": "no such"}, TypeError, "dtype is"),
    ({"axis": 1, "offsets": np.float32([0, 3])}, TypeError, "offsets is float32"),
    ({"axis": 1, "offsets": np.int32([[0, 3]])}, ValueError, r"offsets has shape \(1, 2\)"),
    ({"axis": 1, "offsets": np.int32([])}, ValueError, r"offsets has shape \(0,\)"),
    ({"axis": 1, "offsets": 3}, (TypeError, ValueError), "offsets"),
]
OF_SCANS = [
    ({}, ValueError, "axis must be given"),
    ({"axis": (0, 1)}, TypeError, r"axis is \(0, 1\)"),
    ({"axis": 1, "reverse": "yes"}, TypeError, "reverse is 'yes'"),
    ({"axis": 1, "initial": np.ones(3)}, ValueError, r"initial has shape \(3,\).* to \(2,\)"),
    ({"axis": 1, "initial": 1j}, TypeError, "initial is complex"),
    ({"axis": 1, "initial": "one"}, TypeError, "initial"),
    ({"axis": 1, "initial": 2**64}, ValueError, "initial is 18446744073709551616"),
]
BAD_CALLS = [
    *[(f, X, *row) for f in (upsweep.cumsum, upsweep.sum, recurrence) for row in WITH_AXIS],
    *[(f, X, *row) for f in (upsweep.cumsum, recurrence) for row in OF_SCANS],
    (upsweep.cumsum, X[0], {"include_initial": True, "exclusive": True}, ValueError, "exclusive"),
    (upsweep.cumsum, INTEGERS, {"axis": 0, "initial": 0.5}, TypeError, "must be an integer"),
    (upsweep.cumsum, X * 1j, {"axis": 0, "dtype": X.dtype}, TypeError, "must be complex"),
    (upsweep.sum, X, {"axis": (1, -1)}, ValueError, "twice"),
    (upsweep.sum, X, {"offsets": np.array([0, 3])}, ValueError, "exactly one axis"),
    (recurrence, INTEGERS, {"axis": 0}, TypeError, "b is int32"),
    (recurrence, X, {"axis": 0, "dtype": INTEGERS.dtype}, TypeError, "linear_scan takes"),
    (lambda x: upsweep.linear_scan(1j, x, 0), X, {}, TypeError, "a is complex"),
    (lambda x: upsweep.linear_scan(x.T, x, 0), X, {}, ValueError, r"a has shape \(3, 2\)"),
    (lambda x: upsweep.add(x, x.T), X, {}, ValueError, r"b has shape \(3, 2\)"),
    (lambda x: upsweep.add(x, None), X, {}, TypeError, "b is None"),
    (lambda x: upsweep.add("one", x), X, {}, TypeError, "^a "),
]
FUNCTIONS = pytest.mark.parametrize(
    "function",
    [
        lambda x, **options: upsweep.cumsum(x, 0, **options),
        lambda x, **options: upsweep.sum(x, (), **options),
        lambda x, **options: recurrence(x, 0, **options),
        plus_one,
    ],
    ids=["cumsum", "sum", "linear_scan", "add"],
)


def test_bad_arguments(kind):
    for function, x, options, error, message in BAD_CALLS:
        with pytest.raises(error, match=message):
            kind.call(function, x, **options)


def test_bad_arguments_while_torch_records():
    kind = Torch("cpu")
    for function, x, options, error, message in BAD_CALLS:
        with kind.module.autograd.forward_ad.dual_level(), pytest.raises(error, match=message):
            kind.call(function, x, **options)


@FUNCTIONS
def test_bad_out(mutable_kind, function):
    for buffer, error, message in [
        (np.zeros((3, 2), np.float32), ValueError, r"out has shape \(3, 2\)"),
        (np.zeros((2, 3), np.float16), TypeError, "out is float16"),
        (np.zeros((2, 3), np.int64), TypeError, "int64"),
    ]:
        out = mutable_kind.put(buffer)
        with pytest.raises(error, match=message):
            mutable_kind.call(function, X, out=out)
        assert not mutable_kind.get(out).any()
    with pytest.raises(ValueError, match="overlap"):
        mutable_kind.call(function, X, out=np.broadcast_to(np.float32(0), X.shape))
    with pytest.raises(TypeError, match="out is a list"):
        mutable_kind.call(function, X, out=X.tolist())


def test_dtype_and_out_must_match(mutable_kind):
    with pytest.raises(TypeError, match="out is float64 and dtype is float32"):
        mutable_kind.call(upsweep.cumsum, X, 0, dtype=X.dtype, out=np.zeros((2, 3)))


@FUNCTIONS
def test_jax_refuses_out(function):
    with pytest.raises(TypeError, match="immutable"):
        Jax("cpu").call(function, X, out=X)


@pytest.mark.parametrize("offsets", [[1, 3], [0, 2], [0, 4], [0, 2, 1, 3], [0, -1, 3]])
@pytest.mark.parametrize("function", [upsweep.cumsum, upsweep.sum, recurrence])
def test_bad_offsets_raise_on_the_cpu(function, offsets):
    for kind in (NumPy(), Torch("cpu"), Jax("cpu")):
        with pytest.raises(ValueError, match=r"offsets\[\d\] is"):
            kind.call(function, X, 1, offsets=np.int32(offsets))


def test_a_result_too_large_to_count():
    column = np.broadcast_to(np.float32(1), (2**40, 1))
    with pytest.raises(ValueError, match=r"2\^58"):
        upsweep.add(column, column.T)


def test_too_many_dimensions():
    with pytest.raises(ValueError, match="at most 64 dimensions"):
        upsweep.sum(Torch("cpu").module.ones([1] * 65))


def test_mixed_devices(gpu_kind):
    x, out = gpu_kind.put(X), gpu_kind.put(np.zeros_like(X))
    for host in (NumPy(), Torch("cpu")):
        on_host = host.put(X)
        for function, operands, options in [
            (upsweep.add, (x, on_host), {"out": out}),
            (upsweep.add, (on_host, x), {}),
            (upsweep.cumsum, (x, 0), {"out": on_host}),
            (upsweep.cumsum, (on_host, 0), {"out": out}),
            (upsweep.cumsum, (on_host, 0), {"initial": x[0]}),
            (upsweep.cumsum, (x, 1), {"out": out, "offsets": host.put(np.array([0, 3]))}),
            (upsweep.cumsum, (x, 1), {"out": out, "offsets": [0, 3]}),
        ]:
            with pytest.raises((TypeError, ValueError), match=r"one device|like the result"):
                function(*operands, **options)
        assert (host.get(on_host) == 1).all()
    assert not gpu_kind.get(out).any()


ANYTHING = st.sampled_from(
    [
        *(None, True, 0, 1, -1, 7, 2**63, -(2**65), 0.5, float("nan"), 1j, "", "x", b"x", object()),
        *((), (0, 0), (0, "x"), [], [0, 3], [[1], [1, 2]], {}, ..., int, np.float16(1), np.str_()),
        *(X, X.T, X[0], X[:0], INTEGERS, X * 1j, np.array([0, 1, 3]), np.array([3, 0]), X.dtype),
    ]
)
SCAN = ["axis", "dim", "dtype", "reverse", "initial", "offsets"]
SIGNATURES = [
    (upsweep.cumsum, 1, {"axis": 1}, [*SCAN, "exclusive", "include_initial"]),
    (upsweep.sum, 1, {"axis": ()}, ["axis", "dim", "dtype", "keepdims", "keepdim", "offsets"]),
    (upsweep.add, 2, {}, []),
    (upsweep.linear_scan, 2, {"axis": 1}, SCAN),
]


@pytest.mark.filterwarnings("ignore:Implicit conversion of an array to a dtype")
@pytest.mark.parametrize("make_kind", [NumPy, lambda: Torch("cpu"), lambda: Jax("cpu")])
@pytest.mark.parametrize(("function", "count", "good", "names"), SIGNATURES)
@settings(max_examples=150)
@given(data=st.data())
def test_any_arguments_work_or_raise_with_nothing_written(
    make_kind, function, count, good, names, data
):
    kind = make_kind()
    members = st.sampled_from([*range(count), *names])
    arguments = dict.fromkeys(range(count), X) | good
    arguments |= data.draw(st.dictionaries(members, ANYTHING, min_size=1, max_size=2))
    out = None if isinstance(kind, Jax) else kind.put(np.zeros_like(X))
    operands = [arguments.pop(position) for position in range(count)]

    def call(*operands, **options):
        result = function(*operands, **options, out=out)
        assert out is None or result is out
        return kind.put(X)

    try:
        kind.call(call, *operands, **arguments)
    except (TypeError, ValueError, IndexError):
        assert out is None or not kind.get(out).any()
