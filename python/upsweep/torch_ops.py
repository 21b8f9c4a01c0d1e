"""Registers torch.ops.upsweep.cumsum, sum, add and linear_scan.

Calls take this way when torch has to see them: for autograd, torch.compile, torch.export, vmap and
tensor subclasses. Import this module yourself only to load an exported program that uses them.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from upsweep import _core, _eager_backward, _gradients, _tracing
from upsweep._adapters.torch import DTYPES, LIBRARY, promote
from upsweep._call import INPUTS, Call, check_distinct, is_scalar

#: The members of a checked Call, its arrays first and in the order of INPUTS.
_SCHEMA = (
    "(Tensor x, Tensor? a, Tensor? initial, Tensor? offsets, Scalar? scalar_a, "
    "Scalar? scalar_initial, int[] axes, ScalarType dtype, bool exclusive, bool reverse, "
    "bool include_initial, bool keepdims) -> Tensor"
)
_OPERATORS: dict[str, Any] = {}


def _to_arguments(call: Call) -> tuple[Any, ...]:
    scalars = [value if is_scalar(value) else None for value in (call.a, call.initial)]
    tensors = [None if is_scalar(value) else value for value in (call.a, call.initial)]
    axes = list(call.axis) if isinstance(call.axis, tuple) else [call.axis]
    flags = (call.exclusive, call.reverse, call.include_initial, call.keepdims)
    return (call.x, *tensors, call.offsets, *scalars, axes, call.dtype, *flags)


def _to_call(operation: str, *arguments: Any) -> Call:
    x, a, initial, offsets, scalar_a, scalar_initial, axes, dtype, *flags = arguments
    a = scalar_a if a is None else a
    initial = scalar_initial if initial is None else initial
    axis = tuple(axes) if operation in ("sum", "add") else axes[0]
    return Call(operation, x, a, axis, dtype, None, initial, offsets, *flags)


class _Torch:
    functions: Any = torch

    def apply(self, call: Call) -> Any:
        # torch.func's transforms take a Function only from outside the dispatcher.
        if torch._C._are_functorch_transforms_active():
            return Upsweep.apply(call.operation, *_to_arguments(call))
        # Most backward passes record nothing, and can leave the dispatcher out.
        result = _core.run_if_plain(call)
        return _OPERATORS[call.operation](*_to_arguments(call)) if result is None else result

    def cast(self, array: Any, dtype: Any) -> Any:
        return (array if dtype.is_complex else array.real).to(dtype)

    def broadcast(self, array: Any, shape: _tracing.Shape) -> Any:
        return array.expand(shape)  # Batched gradients have no rule for torch.broadcast_to.

    def full(self, shape: _tracing.Shape, value: Any, like: Any) -> Any:
        # Through float64, since torch.full refuses a value that should round to infinity.
        point = torch.full((), value, dtype=torch.float64, device=like.device)
        return point.to(like.dtype).expand(shape)

    def put(self, array: Any, axis: int, positions: Any, values: Any) -> Any:
        return array.index_copy(axis, positions.long(), values)

    def map(self, function: Callable[[Any], Any], count: Any) -> Any:
        return torch.stack([function(index) for index in range(count)])


TORCH = _Torch()

#: For derivatives, which choose their own dtypes. Autocast's `cat` refuses the other 16-bit float.
without_autocast = torch._C._DisableAutocast


def _ones(shape: _tracing.Shape) -> list[bool]:
    """Equal for an operand and its result just if the operand is not broadcast."""
    return [_tracing.is_one(size) for size in shape]


def _empty_result(operation: str, *arguments: Any) -> torch.Tensor:
    call = _to_call(operation, *arguments)
    shape = _tracing.result_shape(call)
    if operation == "add":
        for operand in (call.a, call.x):
            if isinstance(operand, torch.Tensor) and _ones(operand.shape) == _ones(shape):
                return torch.empty_like(operand, dtype=call.dtype)
    result: torch.Tensor = call.x.new_empty(shape, dtype=call.dtype)
    return result


def _compute(operation: str, *arguments: Any) -> Any:
    # Allocated just as a traced result is: compiled code relies on its strides.
    out = _empty_result(operation, *arguments)
    if out.is_cpu:
        _core.prefer_huge_pages(out.data_ptr(), out.nbytes)
    return _core.run(LIBRARY, _to_call(operation, *arguments)._replace(out=out))


def _compute_batch(operation: str, info: Any, batch_axes: Any, *arguments: Any) -> tuple[Any, int]:
    named = {name: axis for name, axis in zip(INPUTS, batch_axes, strict=False) if axis is not None}
    return _tracing.run_batch(TORCH, _to_call(operation, *arguments), named, info.batch_size), 0


def _below_autograd(operation: str, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return _OPERATORS[operation](*arguments)


class _Outline(NamedTuple):
    """What is kept of a tensor whose values no derivative needs."""

    shape: _tracing.Shape
    dtype: torch.dtype


def outlined(call: Call) -> Call:
    return call.with_arrays(lambda _, array: _Outline(tuple(array.shape), array.dtype))


class Upsweep(torch.autograd.Function):
    """Takes an operation's name, then its operator's arguments. Users see it as a grad_fn."""

    @staticmethod
    def forward(*inputs: Any) -> Any:
        result = _core.run_if_plain(_to_call(*inputs))
        return _below_autograd(*inputs) if result is None else result

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        call = _to_call(*inputs)
        arrays = call.arrays()
        context.call = outlined(call)
        context.set_materialize_grads(False)
        offsets, a, initial = arrays.get("offsets"), arrays.get("a"), arrays.get("initial")
        context.save_for_forward(offsets, a, initial, output)
        if call.operation != "linear_scan":
            context.save_for_backward(offsets, None, None, None)
        elif a is not None and a.requires_grad:
            context.save_for_backward(offsets, a, initial, output)
        else:
            context.save_for_backward(offsets, a, None, None)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        needed = context.needs_input_grad
        found = {}
        if gradients[0] is not None:
            wanted = [name for name, flag in zip(INPUTS, needed[1:], strict=False) if flag]
            arguments = (TORCH, *_saved(context), gradients[0], wanted)
            with without_autocast():
                found = _eager_backward.cotangents(*arguments) or _gradients.cotangents(*arguments)
        return (None, *map(found.get, INPUTS), *[None] * (len(needed) - 1 - len(INPUTS)))

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        call, result = _saved(context)
        if not (result.is_floating_point() or result.is_complex()):
            return None
        pairs = zip(INPUTS, tangents[1:], strict=False)
        named = {name: tangent for name, tangent in pairs if tangent is not None}
        # torch turns forward mode off here, which would lose the tangents of an outer jvp. With it
        # on, this level's own must be taken off first.
        with torch.autograd.forward_ad._set_fwd_grad_enabled(True), without_autocast():
            kept = {name: _primal(array) for name, array in call.arrays().items()}
            return _gradients.tangent(TORCH, call.with_members(kept), _primal(result), named)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *inputs: Any) -> tuple[Any, int]:
        return _compute_batch(inputs[0], info, in_dims[1:], *inputs[1:])


def _primal(value: Any) -> Any:
    is_tensor = isinstance(value, torch.Tensor)
    return torch.autograd.forward_ad.unpack_dual(value, level=0).primal if is_tensor else value


def _saved(context: Any) -> tuple[Call, Any]:
    *tensors, result = context.saved_tensors
    pairs = zip(("offsets", "a", "initial"), tensors, strict=True)
    return context.call.with_members(
        {name: kept for name, kept in pairs if kept is not None}
    ), result


def _with_autograd(operation: str, *arguments: Any) -> Any:
    """In place of torch.library.register_autograd, which drops forward-mode tangents."""
    records = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
    if records or torch.autograd.forward_ad._current_level >= 0:
        return Upsweep.apply(operation, *arguments)
    return _below_autograd(operation, *arguments)


_REGISTRY = torch.library.Library("upsweep", "DEF")
for _name in ("cumsum", "sum", "add", "linear_scan"):
    _REGISTRY.define(_name + _SCHEMA, tags=(torch.Tag.pt2_compliant_tag,))
    _OPERATORS[_name] = getattr(torch.ops.upsweep, _name).default
    _REGISTRY.impl(_name, functools.partial(_compute, _name), "CPU")
    _REGISTRY.impl(_name, functools.partial(_compute, _name), "CUDA")
    _REGISTRY.impl(_name, functools.partial(_with_autograd, _name), "Autograd")
    torch.library.register_fake(
        _OPERATORS[_name], functools.partial(_empty_result, _name), lib=_REGISTRY
    )
    torch.library.register_vmap(
        _OPERATORS[_name], functools.partial(_compute_batch, _name), lib=_REGISTRY
    )


def _check_devices(call: Call) -> None:
    tensors = call.arrays() | ({} if call.out is None else {"out": call.out})
    first = next(iter(tensors))
    for member, tensor in tensors.items():
        if tensor.device != tensors[first].device:
            raise ValueError(
                f"{call.name_of(member)} is on {tensor.device} and {call.name_of(first)} is on "
                f"{tensors[first].device}: all arrays must be on one device"
            )


def with_own_dtype(call: Call) -> Call:
    if call.operation == "add":
        return call._replace(dtype=DTYPES.objects[promote(call.a, call.x, call.out)[0]])
    if call.dtype is not None or call.out is not None or call.operation == "linear_scan":
        return call
    code = _core.sum_dtype(LIBRARY, DTYPES.codes[call.x.dtype], call.x.is_cuda)
    return call._replace(dtype=DTYPES.objects[code])


def run(call: Call) -> Any:
    """Runs a call on dense tensors through the registered operators."""
    if call.operation == "linear_total":
        return _core.run(LIBRARY, call.with_arrays(lambda _, tensor: tensor.resolve_neg()))
    _check_devices(call)
    out = call.out
    if out is not None:
        check_distinct(tuple(out.shape), out.stride())
        if out.requires_grad and out.is_leaf and torch.is_grad_enabled():
            raise ValueError("out is a leaf that requires a gradient: it cannot be written to")
    result = _tracing.run(TORCH, with_own_dtype(call), DTYPES)
    return result if out is None else out.copy_(result)
