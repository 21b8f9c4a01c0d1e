"""Dask arrays: a lazy result, whose tasks call upsweep on each NumPy or CuPy chunk."""

import functools
import itertools
from typing import Any

import dask.array
import numpy
from dask.base import is_dask_collection, tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from upsweep import _shards
from upsweep._adapters.numpy import as_array
from upsweep._call import Call, resolved_axes, type_name
from upsweep._dispatch import dispatch
from upsweep._functions import sum

# The most totals that a task folds. Dask's own setting would let the bits depend on it.
_FAN_IN = 16


def _as_concrete(name: str, value: Any) -> Any:
    return value if type_name(value) == "cupy.ndarray" else as_array(name, value)


def _as_lazy(name: str, value: Any) -> Any:
    is_lazy = isinstance(value, dask.array.Array)
    if name == "offsets":
        if is_lazy:
            raise TypeError("offsets is a Dask array: compute it first, since each task needs it")
        return _as_concrete(name, value)
    if is_lazy:
        return value
    return dask.array.from_array(_as_concrete(name, value), chunks=-1, asarray=False)


def _rehearsed(call: Call) -> Any:
    """Runs the call on empty chunks, which checks its options and gives its result's kind."""

    def empty(name: str, value: Any) -> Any:
        return (
            numpy.zeros_like(value, shape=(1,) * value.ndim) if name == "offsets" else value._meta
        )

    return dispatch(call.with_arrays(empty))


def _broadcastable(array: Any) -> Any:
    """Dask cannot broadcast an axis of size one that also has empty chunks."""
    return array.rechunk({axis: 1 for axis, size in enumerate(array.shape) if size == 1})


def _broadcast(call: Call) -> Call:
    """Gives two array operands the same chunks. Neither is expanded in memory."""
    if not all(isinstance(operand, dask.array.Array) for operand in (call.x, call.a)):
        return call
    is_point = call.a.ndim == 0 or (call.operation == "add" and call.x.ndim == 0)
    if is_point or call.x.chunks == call.a.chunks:
        return call
    try:
        numpy.broadcast_shapes(call.a.shape, call.x.shape)
    except (TypeError, ValueError):
        raise ValueError(
            f"a has shape {call.a.shape} and b has shape {call.x.shape}: "
            "they must be known, and broadcast together"
        ) from None
    x, a = dask.array.broadcast_arrays(_broadcastable(call.x), _broadcastable(call.a))
    return call._replace(x=x, a=a)


def _on_chunks(call: Call, x: Any, a: Any) -> Any:
    return dispatch(call._replace(x=x, a=a))


def _blockwise(call: Call, meta: Any) -> Any:
    function = functools.partial(_on_chunks, call._replace(x=None, a=None))
    return dask.array.map_blocks(function, call.x, call.a, meta=meta, name=_name(call))


def _name(call: Call) -> str:
    return f"upsweep-{call.operation}-{tokenize(*call)}"


def _unless_empty(total: Any, chunk: Any) -> Any:
    """An empty chunk leaves no total: then it changes no zero's sign, and an empty sum is +0."""
    return total[tuple(map(slice, chunk.shape))] if 0 in chunk.shape else total


def _chunk_total(call: Call, chunk: Any, axis: Any, keepdims: bool) -> Any:
    return _unless_empty(_shards.total(call._replace(x=chunk, axis=axis, keepdims=True)), chunk)


def _partial_total(totals: Any, axis: Any, keepdims: bool) -> Any:
    return _unless_empty(sum(totals, axis, keepdims=True), totals)


def _last_total(call: Call, totals: Any, axis: Any, keepdims: bool) -> Any:
    return _shards.converted(sum(totals, axis, keepdims=keepdims), call.dtype)


def _sum(call: Call, meta: Any) -> Any:
    options = call._replace(x=None)
    return dask.array.reduction(
        call.x,
        functools.partial(_chunk_total, options),
        functools.partial(_last_total, options),
        axis=resolved_axes(call, call.x.ndim),
        keepdims=call.keepdims,
        dtype=meta.dtype,
        split_every=_FAN_IN,
        combine=_partial_total,
        name="upsweep-sum",
        meta=meta,
    )


def _total(call: Call, x: Any, a: Any) -> Any:
    return _shards.total(call._replace(x=x, a=a))


def _carry(call: Call, start: Any, *totals: Any) -> Any:
    return _shards.carry(call, numpy.stack(totals), start) if totals else start


def _scan(call: Call, x: Any, a: Any, first: bool, start: Any, *totals: Any) -> Any:
    return _shards.scan(call._replace(x=x, a=a), _carry(call, start, *totals), first=first)


def _chunked_initial(call: Call, axis: int) -> Any:
    """`initial`, with a chunk for each line of chunks along the axis."""
    if not isinstance(call.initial, dask.array.Array):
        return call.initial
    along = () if call.offsets is None else ((len(call.offsets) - 1,),)
    chunks = (*call.x.chunks[:axis], *along, *call.x.chunks[axis + 1 :])
    shape = tuple(numpy.sum(extents).item() for extents in chunks)
    try:
        return dask.array.broadcast_to(_broadcastable(call.initial), shape).rechunk(chunks)
    except ValueError:
        raise ValueError(
            f"initial has shape {call.initial.shape}: it must broadcast to {shape}"
        ) from None


def _result_chunks(call: Call, axis: int) -> tuple[Any, ...]:
    extents = list(call.x.chunks[axis])
    if call.operation == "sum":
        extents = [len(call.offsets) - 1]
    extents[-1 if call.reverse else 0] += call.include_initial
    return (*call.x.chunks[:axis], tuple(extents), *call.x.chunks[axis + 1 :])


def _chunk(operand: Any, index: tuple[int, ...]) -> Any:
    if not isinstance(operand, dask.array.Array):
        return operand
    return TaskRef((operand.name, *index[: operand.ndim]))


def _along_axis(call: Call, meta: Any) -> Any:
    """Passes a carry from one group of chunks to the next. Each chunk folds the rest for itself.

    A chunk stays in memory from its total until its scan. One fold of all the totals would keep
    them all there, and a carry from chunk to chunk falls ever further behind the reading.
    """
    (axis,) = resolved_axes(call, call.x.ndim)
    counts = call.x.numblocks
    if counts[axis] > 1:
        _shards.refuse_offsets(call, f"rechunk so that axis {axis} is a single chunk")
    name, initial = _name(call), _chunked_initial(call, axis)
    options = call._replace(x=None, a=None, initial=None)
    order = range(counts[axis])[:: -1 if call.reverse else 1]
    # The totals that a task folds should be far fewer numbers than its chunk holds.
    group = max(1, min(_FAN_IN, max(call.x.chunks[axis]) / 8))
    graph: dict[Any, Task] = {}

    def add_task(key: tuple[Any, ...], function: Any, *arguments: Any) -> TaskRef:
        graph[key] = Task(key, function, options, *arguments)
        return TaskRef(key)

    for line in itertools.product(*map(range, counts[:axis] + counts[axis + 1 :])):
        before, after = line[:axis], line[axis:]
        start = _chunk(initial, line if call.offsets is None else (*before, 0, *after))
        totals: list[TaskRef] = []
        for position in order:
            index = (*before, position, *after)
            operands = _chunk(call.x, index), _chunk(call.a, index)
            if len(totals) >= group:
                start, totals = add_task((f"carry-{name}", *index), _carry, start, *totals), []
            add_task((name, *index), _scan, *operands, position == order[0], start, *totals)
            if position != order[-1]:
                totals.append(add_task((f"total-{name}", *index), _total, *operands))
    inputs = [each for each in (call.x, call.a, initial) if is_dask_collection(each)]
    layers = HighLevelGraph.from_collections(name, graph, dependencies=inputs)
    return dask.array.Array(layers, name, _result_chunks(call, axis), meta=meta)


def run(call: Call) -> Any:
    if call.out is not None:
        raise TypeError("out is given, but a Dask result is lazy: write it with dask.array.store")
    call = call.with_arrays(_as_lazy)
    meta = _rehearsed(call)
    call = _broadcast(call)
    if call.operation == "add":
        return _blockwise(call, meta)
    call = call._replace(dtype=meta.dtype)
    if call.operation == "sum" and call.offsets is None:
        return _sum(call, meta)
    if call.x.ndim > 0:
        return _along_axis(call, meta)
    # Scans take an array with no dimensions as a vector of one element.
    vector = _along_axis(_broadcast(call._replace(x=call.x[None])), meta)
    return vector if meta.ndim else vector[0]
