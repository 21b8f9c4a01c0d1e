"""Derivatives of every option, in torch and in JAX, against finite differences."""

import numpy as np
import pytest

import strategies
import upsweep
from array_kinds import BFLOAT16, Jax, kinds

differentiating_kind = kinds("torch", "jax")
host_kind = kinds("torch-cpu", "jax-cpu")
OFFSETS = np.array([0, 0, 2, 2, 3, 5, 5], np.int32)
X = (2, 5, 3)


def cumsum(x, initial=None, **options):
    return upsweep.cumsum(x, 1, initial=initial, **options)


def recurrence(a, b, initial=None, **options):
    return upsweep.linear_scan(a, b, 1, initial=initial, **options)


def discounted(b, initial=None, **options):
    return recurrence(0.7, b, initial, **options)


def from_three(a, b, **options):
    return recurrence(a, b, 3.0, **options)


def plus_two(a):
    return upsweep.add(a, 2)


SEGMENTED = {"offsets": OFFSETS}
SCANS = [
    (cumsum, [X], {}),
    (cumsum, [X, (3,)], {"exclusive": True}),
    (cumsum, [X, (2, 1)], {"include_initial": True}),
    (cumsum, [X, (6, 1)], SEGMENTED),
    (cumsum, [X, ()], {"exclusive": True, **SEGMENTED}),
    (recurrence, [X, X, (2, 3)], {}),
    (recurrence, [(5, 1), X, (2, 6, 3)], SEGMENTED),
    (recurrence, [(3,), X, ()], SEGMENTED),
    (recurrence, [X, (3,)], {}),
    (discounted, [X, (3,)], {}),
    (from_three, [X, X], SEGMENTED),
]
CASES = [
    *SCANS,
    *[(function, shapes, {**options, "reverse": True}) for function, shapes, options in SCANS],
    (upsweep.sum, [X], {}),
    (upsweep.sum, [X], {"axis": (0, -1), "keepdims": True}),
    (upsweep.sum, [X], {"axis": 1, **SEGMENTED}),
    (upsweep.add, [(2, 1, 3), (5, 1)], {}),
    (plus_two, [X], {}),
    (upsweep.cumsum, [()], {}),
]
every_case = pytest.mark.parametrize(("function", "shapes", "options"), CASES)


def prepared(kind, function, shapes, options, dtype="float64"):
    arrays = [kind.put(strategies.values(s, np.dtype(dtype), i)) for i, s in enumerate(shapes)]
    own = {k: kind.put(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    return lambda *operands: function(*operands, **own), arrays


def gradients(kind, function, arrays, weights=None):
    """The gradients of (function(*arrays) * weights).sum(), as NumPy arrays."""
    if isinstance(kind, Jax):
        result, pull_back = kind.jax.vjp(function, *arrays)
        found = pull_back(kind.module.ones_like(result) if weights is None else weights)
    else:
        result = function(*(array.requires_grad_() for array in arrays))
        weights = kind.module.ones_like(result) if weights is None else weights
        found = kind.module.autograd.grad(result, arrays, weights)
    return [kind.get(gradient) for gradient in found]


@every_case
def test_torch_in_both_modes_to_second_order(torch_kind, function, shapes, options):
    autograd = torch_kind.module.autograd
    call, arrays = prepared(torch_kind, function, shapes, options)
    arrays = [array.requires_grad_() for array in arrays]
    # Whole Jacobians wait for the GPU hundreds of times. Random projections check the same code.
    fast = {"fast_mode": torch_kind.on_gpu, "nondet_tol": 1e-12}
    assert autograd.gradcheck(call, arrays, check_forward_ad=True, check_batched_grad=True, **fast)
    assert autograd.gradgradcheck(
        call, arrays, check_fwd_over_rev=True, **fast | {"fast_mode": True}
    )


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", range(3))
def test_a_backward_pass_is_the_same_recorded_or_not(torch_kind, axis, reverse):
    torch = torch_kind.module
    a, b, weights = (
        torch_kind.put(strategies.values((3, 70, 2), np.dtype("float64"), i)) for i in range(3)
    )
    b[1, 30, 1] = torch.nan  # It must stay in its line.
    operands = [a.cos().requires_grad_(), b.requires_grad_()]
    states = upsweep.linear_scan(*operands, axis, initial=0.5, reverse=reverse)
    recorded = torch.autograd.grad(states, operands, weights, create_graph=True)
    plain = torch.autograd.grad(states, operands, weights)
    torch.testing.assert_close(plain, recorded, rtol=1e-12, atol=1e-12, equal_nan=True)


@every_case
def test_torch_forward_over_forward(function, shapes, options, torch_kind):
    torch = torch_kind.module
    call, arrays = prepared(torch_kind, function, shapes, options)

    def loss(*operands):
        return call(*(operand.sin() for operand in operands)).sin().sum()

    def slope(function):
        return lambda *operands: torch.func.jvp(function, operands, tuple(arrays))[1]

    _, products = torch.autograd.functional.vhp(loss, tuple(arrays), tuple(arrays))
    expected = sum((product * array).sum() for product, array in zip(products, arrays, strict=True))
    torch.testing.assert_close(slope(slope(loss))(*arrays), expected)


@every_case
def test_jax_in_both_modes(jax_kind, function, shapes, options):
    from jax.test_util import check_grads

    call, arrays = prepared(jax_kind, function, shapes, options)
    if jax_kind.on_gpu:
        # One compilation in place of dozens: the rules are the CPU's, and are checked there.
        def total(*operands):
            return upsweep.sum(call(*operands) ** 2)

        found = jax_kind.jax.jit(jax_kind.jax.grad(total, range(len(arrays))))(*arrays)
        with (host := Jax("cpu")).settings():
            call, arrays = prepared(host, function, shapes, options)
            expected = host.jax.jit(host.jax.grad(total, range(len(arrays))))(*arrays)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)
    else:
        check_grads(call, arrays, order=2, modes=["fwd", "rev"], atol=1e-4, rtol=1e-4)


@every_case
def test_vmap_over_each_operand(function, shapes, options, host_kind):
    kind = host_kind
    vmap = kind.jax.vmap if isinstance(kind, Jax) else kind.module.vmap
    call, arrays = prepared(kind, function, shapes, options)
    for position, shape in enumerate(shapes):

        def one(array, position=position):
            return call(*arrays[:position], array, *arrays[position + 1 :])

        batch = kind.put(strategies.values((*shape, 4), np.dtype("float64"), seed=7))
        expected = [kind.get(one(batch[..., index])) for index in range(4)]
        np.testing.assert_allclose(kind.get(vmap(one, len(shape))(batch)), expected, atol=1e-14)


def test_vmap_over_offsets(differentiating_kind):
    kind = differentiating_kind
    vmap = kind.jax.vmap if isinstance(kind, Jax) else kind.module.vmap
    x, offsets = kind.put(np.ones((2, 3))), kind.put(np.array([[0, 1, 3], [0, 2, 3]]))
    result = vmap(lambda x, offsets: upsweep.cumsum(x, offsets=offsets))(x, offsets)
    assert kind.get(result).tolist() == [[1, 1, 2], [1, 2, 1]]


def test_autocast_to_the_other_16_bit_float():
    torch = pytest.importorskip("torch")
    x = torch.ones(3, dtype=torch.float16, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        upsweep.linear_scan(x, x)[-1].backward()
    assert x.grad.tolist() == [1, 2, 3]


def test_complex(host_kind):
    call, arrays = prepared(host_kind, cumsum, [X, (6, 1)], SEGMENTED, "complex128")
    arrays[1] = arrays[1].real
    if isinstance(host_kind, Jax):
        pytest.importorskip("jax.test_util").check_grads(call, arrays, order=1)
    else:
        arrays = [array.clone().requires_grad_() for array in arrays]
        assert host_kind.module.autograd.gradcheck(call, arrays, check_forward_ad=True)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("poisoned", range(4), ids=["a", "b", "initial", "gradient"])
def test_no_nan_crosses_a_segment(differentiating_kind, poisoned, reverse):
    kind = differentiating_kind
    offsets = kind.put(np.array([0, 2, 2, 4, 4, 6]))
    inside = [slice(2, 4), slice(2, 4), slice(1, 4), slice(2, 4)]
    arrays = [np.full(size, 0.5) for size in (6, 6, 5, 6)]

    def run():
        def function(a, b, initial):
            return upsweep.linear_scan(a, b, initial=initial, offsets=offsets, reverse=reverse)

        *operands, weights = map(kind.put, arrays)
        return gradients(kind, function, operands, weights)

    clean = run()
    arrays[poisoned][inside[poisoned]] = np.nan
    for found, expected, cut in zip(run(), clean, [*inside[:2], slice(2, 3)], strict=True):
        assert np.delete(found, cut).tolist() == np.delete(expected, cut).tolist()


def test_gradients_are_accumulated_in_float64_and_keep_their_dtype(differentiating_kind):
    kind = differentiating_kind
    arrays = [kind.put(np.ones((1, 4096), BFLOAT16)), kind.put(np.ones(1))]
    for dtype in (None, kind.dtype("float32")):
        x, initial = gradients(kind, lambda *both, dtype=dtype: cumsum(*both, dtype=dtype), arrays)
        assert (x.dtype, initial.dtype) == (BFLOAT16, np.float64)
        assert x[0].tolist() == np.arange(4096, 0, -1).astype(BFLOAT16).tolist()
        assert initial.tolist() == [4096]


@pytest.mark.parametrize("options", [{}, {"offsets": np.array([0, 0])}])
def test_empty_axis(differentiating_kind, options):
    for function, shapes in [(cumsum, [(2, 0), ()]), (recurrence, [(2, 0), (2, 0), ()])]:
        call, arrays = prepared(differentiating_kind, function, shapes, options)
        found = gradients(differentiating_kind, call, arrays)
        assert [gradient.shape for gradient in found] == shapes
        assert found[-1] == 0
