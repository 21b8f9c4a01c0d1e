"""JAX arrays: one primitive, with the shared rules for grad and vmap, lowered through jax.ffi."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from upsweep import _core, _gradients, _tracing
from upsweep._adapters.numpy import DTYPES, as_array, native_dtype
from upsweep._adapters.numpy import run as run_with_numpy
from upsweep._call import FLAGS, INPUTS, Call, resolved_axes

native_dtype("dtype", jnp.bfloat16)
jax.ffi.register_ffi_target("upsweep", _core.xla_cpu_handler(), platform="cpu")
jax.ffi.register_ffi_target("upsweep", _core.xla_gpu_handler(), platform="CUDA")


@dataclasses.dataclass(frozen=True)
class _Static:
    """A call without its arrays, and the members that they go to."""

    call: Call = dataclasses.field(compare=False)
    members: tuple[str, ...]
    #: Compared in place of the call, since 0.0 == -0.0 and 1 == 1.0 would share a compilation.
    text: str = dataclasses.field(repr=False)

    def join(self, arrays: Sequence[Any]) -> Call:
        return self.call.with_members(dict(zip(self.members, arrays, strict=True)))


def _split(call: Call) -> tuple[_Static, list[Any]]:
    arrays = call.arrays()
    bare = call.with_members(dict.fromkeys(arrays))
    return _Static(bare, tuple(arrays), repr(bare)), list(arrays.values())


def _varying_together(arrays: list[Any]) -> list[Any]:
    """Under shard_map, types every array as varying over the mesh axes that any one does.

    JAX's own operations do that to their operands, so this uses one that XLA then optimises away.
    """
    truths = [jax.lax.full_like(array, True, bool, shape=()) for array in arrays]
    truth = functools.reduce(jnp.logical_and, truths)
    return [jnp.where(truth, array, jnp.zeros((), array.dtype)) for array in arrays]


class _Jax:
    functions: Any = jnp

    def apply(self, call: Call) -> Any:
        static, arrays = _split(call)
        if jax.sharding.get_abstract_mesh().manual_axes:
            arrays = _varying_together(arrays)
        return _PRIMITIVE.bind(*arrays, static=static)

    def cast(self, array: Any, dtype: Any) -> Any:
        return (array if jnp.issubdtype(dtype, jnp.complexfloating) else array.real).astype(dtype)

    def broadcast(self, array: Any, shape: _tracing.Shape) -> Any:
        return jnp.broadcast_to(array, shape)

    def full(self, shape: _tracing.Shape, value: Any, like: Any) -> Any:
        return jnp.full(shape, value, like.dtype)

    def put(self, array: Any, axis: int, positions: Any, values: Any) -> Any:
        return array.at[(*[slice(None)] * axis, positions)].set(values)

    def map(self, function: Callable[[Any], Any], count: Any) -> Any:
        return jax.lax.map(function, jnp.arange(count))


_JAX = _Jax()


def _scalar_attribute(member: str, value: Any) -> dict[str, Any]:
    if isinstance(value, complex):
        return {f"{member}_parts": numpy.array([value.real, value.imag])}
    if isinstance(value, float):
        return {f"{member}_parts": numpy.array([value])}
    if value >= 2**63:
        return {f"{member}_unsigned": numpy.int64(value - 2**64)}  # MLIR takes no larger.
    return {f"{member}_signed": numpy.int64(value)}


def _call_handler(*arrays: Any, static: _Static) -> Any:
    """Encodes a checked call as python/bindings/xla.cpp reads it."""
    call = static.join(arrays)
    axes = call.axis if isinstance(call.axis, tuple) else (call.axis,)
    attributes = {flag: getattr(call, flag) for flag in FLAGS}
    attributes |= {"operation": call.operation, "axes": numpy.int64(sum(1 << d for d in axes))}
    for member in INPUTS:
        if member in static.members:
            attributes[f"{member}_buffer"] = numpy.int64(static.members.index(member))
        elif getattr(call, member) is not None:
            attributes |= _scalar_attribute(member, getattr(call, member))
    result = jax.ShapeDtypeStruct(_tracing.result_shape(call), call.dtype)
    return jax.ffi.ffi_call("upsweep", result)(*arrays, **attributes)


def _result_type(*types: Any, static: _Static) -> Any:
    call = static.join(types)
    shape = _tracing.result_shape(call)
    whole = call.x.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(shape)))
    return call.x.update(shape=shape, dtype=call.dtype, weak_type=False, sharding=whole)


def _with_tangent(primals: Any, tangents: Any, *, static: _Static) -> tuple[Any, Any]:
    result = _PRIMITIVE.bind(*primals, static=static)
    if not jnp.issubdtype(result.dtype, jnp.inexact):
        return result, ad.Zero(jax.typeof(result).to_tangent_aval())
    pairs = zip(static.members, tangents, strict=True)
    named = {member: tangent for member, tangent in pairs if type(tangent) is not ad.Zero}
    with jax.numpy_dtype_promotion("standard"):
        return result, _gradients.tangent(_JAX, static.join(primals), result, named)


def _transposed(gradient: Any, *arrays: Any, static: _Static) -> list[Any]:
    found = {}
    if type(gradient) is not ad.Zero:
        pairs = zip(static.members, arrays, strict=True)
        wanted = [member for member, array in pairs if ad.is_undefined_primal(array)]
        call = static.join([x.aval if ad.is_undefined_primal(x) else x for x in arrays])
        # A recurrence is not linear in `a`, so its gradient is never asked for here.
        with jax.numpy_dtype_promotion("standard"):
            found = _gradients.cotangents(_JAX, call, None, gradient, wanted)
    return [found.get(member) for member in static.members]


def _batched(arrays: Any, batch_axes: Any, *, static: _Static) -> tuple[Any, int]:
    call = static.join(arrays)
    pairs = zip(static.members, batch_axes, strict=True)
    named = {member: axis for member, axis in pairs if axis is not None}
    member, axis = next(iter(named.items()))
    return _tracing.run_batch(_JAX, call, named, getattr(call, member).shape[axis]), 0


_PRIMITIVE = Primitive("upsweep")
_PRIMITIVE.def_impl(_call_handler)
_PRIMITIVE.def_abstract_eval(_result_type)
mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(_call_handler, multiple_results=False))
ad.primitive_jvps[_PRIMITIVE] = _with_tangent
ad.primitive_transposes[_PRIMITIVE] = _transposed
batching.primitive_batchers[_PRIMITIVE] = _batched


def _with_own_dtype(call: Call) -> Call:
    if call.dtype is not None:
        # JAX narrows a 64-bit dtype, with a warning, unless they are enabled.
        return call._replace(dtype=jax.eval_shape(lambda: jnp.empty((), call.dtype)).dtype)
    if call.operation == "add":
        return call._replace(dtype=jnp.result_type(call.a, call.x))
    if call.operation == "linear_scan":
        return call
    DTYPES.code_of("x", call.x.dtype)
    stock = getattr(jnp, call.operation)
    return call._replace(dtype=jax.eval_shape(stock, jnp.empty(0, call.x.dtype)).dtype)


def _is_sharded(array: Any) -> bool:
    """Whether the array's type says so, as it does on an explicit mesh."""
    return any(jax.typeof(array).sharding.spec)


def _gathered(array: Any) -> Any:
    """The whole array on each device."""
    if not _is_sharded(array):
        return array
    sharding = jax.typeof(array).sharding
    return jax.sharding.reshard(array, sharding.update(spec=jax.sharding.PartitionSpec()))


def _sharded_like_inputs(call: Call, result: Any) -> Any:
    """Gives the result's type the inputs' sharding, along each axis that has kept its size."""
    inputs = [array for member, array in call.arrays().items() if member in ("x", "a")]
    if not any(map(_is_sharded, inputs)):
        return result
    joint = jax.typeof(functools.reduce(jnp.logical_and, inputs))
    spec = list(joint.sharding.spec)
    if call.operation == "sum" or call.include_initial:
        for axis in reversed(resolved_axes(call, len(spec))):
            spec[axis : axis + 1] = [None] if result.ndim == joint.ndim else []
    sharding = joint.sharding.update(spec=jax.sharding.PartitionSpec(*spec))
    return jax.sharding.reshard(result, sharding)


@functools.partial(jax.jit, static_argnums=0)
def _run_compiled(static: _Static, *arrays: Any) -> Any:
    call = _with_own_dtype(static.join(arrays))
    result = _tracing.run(_JAX, call.with_arrays(lambda _, array: _gathered(array)), DTYPES)
    result = _sharded_like_inputs(call, result)
    # jit turns a Python scalar into a weakly typed array. It still must not widen the result.
    if call.dtype is None and getattr(call.a, "weak_type", False):
        return result.astype(call.x.dtype)
    return result


def _as_array(name: str, value: Any) -> Any:
    return value if isinstance(value, jax.Array) else as_array(name, value)


def _check_known_offsets(call: Call) -> None:
    """Raises for bad offsets that the host can read now. XLA would only raise later, as its own."""
    offsets, shape = call.offsets, _tracing.input_shape(call)
    if isinstance(offsets, jax.core.Tracer):
        return
    if isinstance(offsets, jax.Array) and any(d.platform != "cpu" for d in offsets.devices()):
        return
    # With no lines to sum, this does nothing but check.
    axes = range(len(shape)) if call.axis is None else numpy.atleast_1d(call.axis)
    if len(axes) == 1 and -len(shape) <= axes[0] < len(shape) and type(shape[axes[0]]) is int:
        run_with_numpy(Call("sum", numpy.empty((0, shape[axes[0]])), axis=1, offsets=offsets))


def _add(a: Any, b: Any) -> Any:
    """As weakly typed arguments, scalars promote as JAX's own do and share one compilation."""
    try:
        return _run_compiled(_Static(Call("add", None), ("x", "a"), "add"), b, a)
    except OverflowError:
        name, value = ("a", a) if type(a) is int else ("b", b)
        raise ValueError(f"{name} is {value}: it must fit in JAX's default integer") from None


def run(call: Call) -> Any:
    if call.out is not None:
        raise TypeError("out cannot be used with JAX, whose arrays are immutable: use the result")
    if call.operation == "linear_total":
        raise TypeError("linear_total does not take JAX arrays")
    call = call.with_arrays(_as_array)
    if call.dtype is not None and not any(call.dtype is kind for kind in (int, float, complex)):
        call = call._replace(dtype=native_dtype("dtype", call.dtype))
    if call.operation == "add":
        return _add(call.a, call.x)
    if isinstance(call.initial, numpy.ndarray) and call.initial.ndim == 0:
        call = call._replace(initial=call.initial.item())  # As an array, JAX might narrow it.
    if call.offsets is not None:
        _check_known_offsets(call)
    static, arrays = _split(call)
    return _run_compiled(static, *arrays)
