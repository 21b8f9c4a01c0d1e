"""Every library, layout, dtype and option, against the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
import strategies
import upsweep
from array_kinds import DTYPES, FLOATS, Jax

NUMBERS = [dtype for dtype in DTYPES if dtype.kind != "b"]


def check_many(kind, check):
    """Runs check(draw) on seeded examples. JAX compiles each, so it gets fewer."""
    count = 25 if isinstance(kind, Jax) else 120 if kind.on_gpu else 300

    @settings(max_examples=count)
    @given(st.data())
    def run(data):
        check(data.draw)

    run()


def draw_result_dtype(draw, own):
    """The library's own choice, or an explicit one of the same or a higher kind."""
    if draw(st.booleans()):
        return {}
    if own.kind == "c":
        return {"dtype": draw(st.sampled_from(NUMBERS[-2:]))}
    if own in FLOATS:
        return {"dtype": draw(st.sampled_from([*FLOATS[:2], own, NUMBERS[-1]]))}
    return {"dtype": draw(st.sampled_from([n for n in NUMBERS if n not in FLOATS[2:]]))}


def check_against(reference, result, arrays, options):
    """Compares with reference(*arrays, **options), on the values and on their magnitudes."""
    wide = [
        oracle.widened(x.astype(result.dtype) if isinstance(x, np.ndarray) else x, result.dtype)
        for x in arrays
    ]
    exact = {name: value for name, value in options.items() if name != "dtype"}
    sizes = dict(exact)
    if "initial" in options:
        exact["initial"] = oracle.widened(options["initial"], result.dtype)
        sizes["initial"] = np.abs(exact["initial"])
    magnitude = reference(*(np.asarray(np.abs(x)) for x in wide), **sizes)
    oracle.assert_rounded_once(result, reference(*wide, **exact), magnitude)


def draw_cumsum(draw):
    shape, own = draw(strategies.shapes()), draw(st.sampled_from(DTYPES))
    axis = draw(strategies.axes(shape))
    options = {"axis": axis, **draw_result_dtype(draw, own)}
    result = options.get("dtype", np.dtype("int64") if own.kind == "b" else own)
    options |= draw(strategies.starts(shape, axis, result))
    variants = [None, "exclusive"] + ["include_initial"] * ("offsets" not in options)
    if variant := draw(st.sampled_from(variants)):
        options[variant] = True
    return upsweep.cumsum, oracle.cumsum, [draw(strategies.arrays(shape, own))], options


def draw_sum(draw):
    shape, own = draw(strategies.shapes(min_rank=0)), draw(st.sampled_from(DTYPES))
    options = {"axis": None, "keepdims": draw(st.booleans()), **draw_result_dtype(draw, own)}
    if shape and draw(st.booleans()):
        axis = draw(strategies.axes(shape))
        options["axis"] = axis
        if draw(st.booleans()):
            options["offsets"] = draw(strategies.offsets(shape[axis]))
    elif shape and draw(st.booleans()):
        several = st.lists(strategies.axes(shape), unique_by=lambda axis: axis % len(shape))
        options["axis"] = tuple(draw(several))
    if own == np.float16:
        options["dtype"] = np.dtype("float32")  # A broadcast array's sum would overflow.
    return upsweep.sum, oracle.sum, [draw(strategies.arrays(shape, own))], options


def draw_linear_scan(draw):
    shape, own = draw(strategies.shapes()), draw(st.sampled_from(FLOATS))
    axis = draw(strategies.axes(shape))
    options = {"axis": axis, **draw(strategies.starts(shape, axis, own))}
    if draw(st.booleans()):
        options["dtype"] = draw(st.sampled_from(FLOATS[:2]))
    coefficients = st.sampled_from([own, own, *FLOATS]).flatmap(
        lambda dtype: strategies.broadcasting(shape, dtype)
    )
    a = draw(coefficients | st.sampled_from([0.99, -0.5, 0, 1]))
    return upsweep.linear_scan, oracle.scan, [a, draw(strategies.arrays(shape, own))], options


def draw_add(draw):
    shape, own = draw(strategies.shapes(min_rank=0)), draw(st.sampled_from(DTYPES))
    arrays = [draw(strategies.arrays(shape, own)), draw(strategies.broadcasting(shape, own))]
    return upsweep.add, lambda a, b: np.asarray(a + b), draw(st.permutations(arrays)), {}


OPERATIONS = pytest.mark.parametrize(
    "draw_call", [draw_cumsum, draw_sum, draw_add, draw_linear_scan]
)


@OPERATIONS
def test_result_is_the_exact_one_rounded_once(kind, draw_call):
    def check(draw):
        function, reference, arrays, options = draw_call(draw)
        result = kind.call(function, *arrays, **options)
        assert result.dtype == options.get("dtype", result.dtype)
        check_against(reference, result, arrays, options)

    check_many(kind, check)


@OPERATIONS
def test_strided_out_is_filled_and_nothing_around_it(mutable_kind, draw_call):
    kind = mutable_kind
    steps = (1, 1, 2) if kind.module.__name__ == "torch" else (1, 1, 2, -1)

    def check(draw):
        function, reference, arrays, options = draw_call(draw)
        fresh = kind.call(function, *arrays, **options)
        if np.result_type(arrays[-1]) == np.uint64 and fresh.dtype == np.int64:
            options["dtype"] = fresh.dtype  # torch's own choice, which `out` alone may not force.
        shape, cut = draw(strategies.layouts(fresh.shape, steps))
        poison = strategies.values(shape, fresh.dtype, seed=99)
        buffer = kind.put(poison)
        out = cut(buffer)

        def write(*operands, **keywords):
            assert function(*operands, **keywords, out=out) is out
            return buffer

        written = kind.call(write, *arrays, **options).copy()
        check_against(reference, cut(written), arrays, options)
        cut(written)[...] = cut(poison)
        oracle.assert_same_bits(written, poison)

    check_many(kind, check)


@pytest.mark.parametrize("shift", [0, 1, -3])
@pytest.mark.parametrize(
    "function",
    [
        upsweep.cumsum,
        lambda x, **out: upsweep.cumsum(x, exclusive=True, reverse=True, **out),
        lambda x, **out: upsweep.add(x, x, **out),
        lambda x, **out: upsweep.linear_scan(x, x, **out),
    ],
)
def test_out_that_overlaps_the_input_changes_nothing(mutable_kind, function, shift):
    data = strategies.values((70_010,), np.dtype("float32"), seed=1)
    buffer = mutable_kind.put(data)
    x, out = buffer[5:-5], buffer[5 + shift : -5 + shift]
    expected = mutable_kind.get(function(x))
    function(x, out=out)
    oracle.assert_same_bits(mutable_kind.get(buffer)[5 + shift : -5 + shift], expected)


@pytest.mark.parametrize("shape", [(300, 7), (5, 4099), (3, 70_001), (4, 300, 5)])
@pytest.mark.parametrize("function", [upsweep.cumsum, upsweep.sum])
def test_a_row_has_the_same_bits_alone_as_in_its_batch(kind, function, shape):
    x = strategies.values(shape, np.dtype("float64"), seed=2)
    oracle.assert_same_bits(kind.call(function, x[2], 0), kind.call(function, x, 1)[2, ...])


@pytest.mark.parametrize("reverse", [False, True])
def test_linear_total_is_what_the_scan_does_to_its_start(mutable_kind, reverse):
    a, b = strategies.values((2, 4, 50), np.dtype("float64"), seed=3)
    total = mutable_kind.call(upsweep._functions.linear_total, a, b, 1, reverse=reverse)
    mantissa, exponent, offset = total.T
    expected = oracle.scan(a, b, 1, initial=1e20, reverse=reverse)[:, 0 if reverse else -1]
    np.testing.assert_allclose(np.ldexp(mantissa * 1e20, exponent.astype(int)) + offset, expected)
