"""Results have the dtype and the layout that the array's own library gives."""

import itertools

import numpy as np
import pytest

import oracle
import strategies
import upsweep
from array_kinds import BFLOAT16, DTYPES, FLOATS, kinds

# The comparison needs the library's own kernels, which for a GPU are often compiled on first use.
stock_kind = kinds("numpy", "torch-cpu", "jax-cpu")
strided_kind = kinds("numpy", "torch")


def stock(kind, function, *arguments):
    """The library's own result, or None where it has none of a dtype that upsweep takes."""
    try:
        result = getattr(kind.module, function)(*arguments)
        return kind.get(np.asarray(result) if kind.module is np else result)
    except (RuntimeError, TypeError, ValueError, OverflowError):
        return None


@pytest.mark.parametrize("function", ["cumsum", "sum"])
def test_dtype_of_a_sum(stock_kind, function):
    compared = 0
    for dtype in DTYPES:
        x = stock_kind.put(np.ones(3, dtype))
        if (expected := stock(stock_kind, function, x, 0)) is not None:
            oracle.assert_same_bits(stock_kind.get(getattr(upsweep, function)(x, 0)), expected)
            compared += 1
    assert compared >= 12


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("first", DTYPES, ids=str)
def test_promotion_in_add(stock_kind, first):
    kind = stock_kind
    a = kind.put(strategies.values((40,), first, seed=0) if first in FLOATS else np.ones(40, first))
    others = [kind.put(np.ones(shape, dtype)) for dtype in DTYPES for shape in [(40,), ()]]
    for b in [*others, True, 3, 0.1, 2j]:
        expected = stock(kind, "add", a, b)
        if expected is not None:
            oracle.assert_same_bits(kind.get(upsweep.add(a, b)), expected)
            oracle.assert_same_bits(kind.get(upsweep.add(b, a)), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_scalar_is_rounded_as_torch_does_on_each_device(torch_kind, dtype):
    x = torch_kind.put(strategies.values((1000,), dtype, seed=0))
    oracle.assert_same_bits(torch_kind.get(upsweep.add(x, 0.1)), torch_kind.get(x + 0.1))


@pytest.mark.gpu
def test_cupy_widens_and_promotes_as_numpy_does():
    cupy = pytest.importorskip("cupy")
    x = cupy.asarray(np.uint8([200, 100]))
    oracle.assert_same_bits(upsweep.cumsum(x).get(), np.uint64([200, 300]))
    oracle.assert_same_bits(upsweep.add(x, 100).get(), np.uint8([44, 200]))
    oracle.assert_same_bits(upsweep.add(x, 0.5).get(), np.float64([200.5, 100.5]))
    oracle.assert_same_bits(upsweep.add(x, np.int16(100)).get(), np.int16([300, 200]))


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("float16", "float16", "float16"),
        ("float64", "float32", "float64"),
        ("float16", BFLOAT16, "float32"),
        ("bool", "float16", "float16"),
        ("int64", "float32", "float64"),
    ],
)
def test_a_recurrence_narrows_neither_operand(kind, a, b, expected):
    assert kind.call(upsweep.linear_scan, np.ones((), a), np.ones(2, b)).dtype == expected


def test_out_sets_the_dtype_of_the_arithmetic(mutable_kind):
    out = mutable_kind.put(np.zeros(1, np.float32))
    result = mutable_kind.call(upsweep.add, np.float16([2048]), np.float16([1]), out=out)
    assert result.tolist() == [2049]


def test_layout(strided_kind):
    kind = strided_kind

    def strides(array):
        return array.strides if kind.module is np else array.stride()

    def permuted(order):
        shape = [(2, 3, 4)[d] for d in order]
        return kind.put(np.ones(shape, np.float32).transpose(np.argsort(order)))

    orders = list(itertools.permutations(range(3)))
    for x, axis, function in itertools.product(map(permuted, orders), range(3), ["cumsum", "sum"]):
        ours, theirs = (getattr(module, function)(x, axis) for module in (upsweep, kind.module))
        assert strides(ours) == strides(theirs)
    for a, b in itertools.product(map(permuted, orders), repeat=2):
        assert strides(upsweep.add(a, b)) == strides(kind.module.add(a, b))
        assert strides(upsweep.add(b[0, 0], a)) == strides(kind.module.add(b[0, 0], a))
