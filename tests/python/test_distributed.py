"""upsweep.distributed on real processes, which talk over the loopback interface.

A `check_` function runs on every rank. Each rank draws the same whole array and takes its shard.
"""

import concurrent.futures
import contextlib
import datetime
import functools
import multiprocessing
import os
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracle
from sharding import EXTREME_RECURRENCES, SCAN_OPTIONS, TORCH_SAMPLE, rounded_once

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
from torch.distributed.tensor import (  # noqa: E402
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode  # noqa: E402

from upsweep import distributed  # noqa: E402

# Twelve steps in uneven shards, with empty ones at both ends, by the number of ranks.
LENGTHS = {1: [12], 2: [5, 7], 3: [0, 12, 0], 4: [3, 0, 8, 1]}


def join(backend, store, rank, count):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group(backend, f"file://{store}", timeout, count, rank)


@contextlib.contextmanager
def world(backend, count, directory):
    """Gives a function that runs a check on all the ranks."""
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = [
            stack.enter_context(concurrent.futures.ProcessPoolExecutor(1, spawn))
            for _ in range(count)
        ]

        def finish(futures):
            for future in concurrent.futures.as_completed(futures):
                future.result()

        def run(check, *arguments):
            finish([pool.submit(check, *arguments) for pool in pools])

        store = directory / "store"
        finish([pool.submit(join, backend, store, rank, count) for rank, pool in enumerate(pools)])
        yield run
        run(dist.destroy_process_group)


@pytest.fixture(scope="module")
def four_ranks(tmp_path_factory):
    with world("gloo", 4, tmp_path_factory.mktemp("gloo")) as run:
        yield run


class Member:
    """One rank of a group, with its place along an axis of twelve."""

    def __init__(self, group=None, device="cpu"):
        self.group, self.device = group, device
        self.rank, self.count = dist.get_rank(group), dist.get_world_size(group)
        self.start = sum(LENGTHS[self.count][: self.rank])
        self.stop = self.start + LENGTHS[self.count][self.rank]

    def tensor(self, array):
        return torch.tensor(np.array(array), device=self.device)

    def part(self, whole, axis=0, include_initial=False, reverse=False, **others):
        start, stop = self.start, self.stop
        if include_initial and reverse:
            stop += self.rank == self.count - 1
        elif include_initial:
            start, stop = start + (self.rank > 0), stop + 1
        return whole[(slice(None),) * axis + (slice(start, stop),)]

    def shard(self, whole, axis=0):
        return self.tensor(self.part(np.array(whole), axis))


@functools.cache
def last_ranks(count):
    return dist.new_group(range(4 - count, 4))


def among(count, check):
    group = last_ranks(count)
    if dist.get_rank(group) >= 0:
        check(Member(group))


def whole_numbers(shape=(2, 12, 3)):
    return np.random.default_rng(0).integers(0, 9, shape)


def check_cumsum(me):
    for dtype in ("float32", "int64", "complex64"):
        x = whole_numbers().astype(dtype)
        for options in (*SCAN_OPTIONS, {"initial": x[0, 0]}):
            given = {k: me.tensor(v) if np.ndim(v) else v for k, v in options.items()}
            result = distributed.cumsum(me.shard(x, 1), dim=-2, group=me.group, **given)
            expected = me.part(oracle.cumsum(x, 1, **options), 1, **options)
            assert_array_equal(result.cpu().numpy(), expected, strict=True)


def check_sum(me):
    x = whole_numbers().astype("int8")
    for axis in (1, (0, 1), None):
        for keepdims in (False, True):
            result = distributed.sum(me.shard(x, 1), axis, keepdims=keepdims, group=me.group)
            assert_array_equal(result.cpu().numpy(), x.sum(axis, keepdims=keepdims), strict=True)
    assert distributed.sum(me.shard([-0.0] * 12), group=me.group).signbit()
    assert not distributed.sum(me.tensor([]), group=me.group).signbit()


def check_linear_scan(me):
    generator = np.random.default_rng(0)
    a, b, initial = (generator.normal(size=shape) for shape in ((12, 1), (2, 12, 3), 3))
    for reverse in (False, True):
        for whole, local in ((a, me.shard(a)), (0.5, 0.5)):
            result = distributed.linear_scan(
                local,
                me.shard(b, 1),
                1,
                reverse=reverse,
                initial=me.tensor(initial),
                group=me.group,
            )
            expected = oracle.scan(whole, b, 1, reverse=reverse, initial=initial)
            magnitudes = oracle.scan(abs(whole), abs(b), 1, reverse=reverse, initial=abs(initial))
            error = abs(result.cpu().numpy() - me.part(expected, 1))
            assert (error <= 2**-45 * me.part(magnitudes, 1)).all()
    for a, b, initial in EXTREME_RECURRENCES:
        result = distributed.linear_scan(me.shard(a), me.shard(b), initial=initial, group=me.group)
        assert_allclose(
            result.cpu(), me.part(oracle.scan(a, np.array(b), 0, initial=initial)), 1e-12
        )


def check_rounding(me):
    x = np.random.default_rng(0).random(1000 * me.count, "float32")
    shard, expected = me.tensor(x.reshape(-1, 1000)[me.rank]), rounded_once(x)
    assert distributed.sum(shard, group=me.group).item() == expected[-1]
    assert distributed.cumsum(shard, out=shard, group=me.group) is shard
    assert_array_equal(shard.cpu(), expected.reshape(-1, 1000)[me.rank])
    narrowed = distributed.cumsum(me.shard([1.9] * 12), dtype=torch.int32, group=me.group)
    assert_array_equal(narrowed.cpu(), me.part(np.arange(1, 13)))


def stock_scan(a, b, initial, reverse=False, exclusive=False, include_initial=False):
    """Both scans along the first axis, in operations that torch differentiates."""
    a = torch.as_tensor(a, dtype=b.dtype, device=b.device).expand(b.shape)
    states = [initial.expand(b.shape[1:])]
    for time in range(len(b))[:: -1 if reverse else 1]:
        states.append(a[time] * states[-1] + b[time])
    states = states if include_initial else states[:-1] if exclusive else states[1:]
    return torch.stack(states[:: -1 if reverse else 1])


def two_derivatives(result, inputs):
    """The gradients of a loss, and those of a penalty on the first gradient."""
    first = torch.autograd.grad(result.sin().sum(), inputs, create_graph=True)
    return first, torch.autograd.grad(first[0].square().sum(), inputs)


def check_gradients(me):
    generator = np.random.default_rng(0)
    a, b, initial = (generator.normal(size=shape) for shape in ((12, 1), (12, 3), 3))

    def compare(sharded, stock, arrays):
        """Arrays of twelve are sharded. The others get part of their gradient on each rank."""
        wholes = [me.tensor(array).requires_grad_() for array in arrays]
        shards = [(me.shard if len(x) == 12 else me.tensor)(x).requires_grad_() for x in arrays]
        found = two_derivatives(sharded(*shards), shards)
        expected = two_derivatives(stock(*wholes), wholes)
        for own, whole in zip(sum(found, ()), sum(expected, ()), strict=True):
            own = own.detach().clone()
            if len(whole) != 12:
                dist.all_reduce(own, group=me.group)
            torch.testing.assert_close(own, me.part(whole) if len(whole) == 12 else whole)

    def compare_cumsum(**options):
        compare(
            lambda x, h: distributed.cumsum(x, 0, initial=h, group=me.group, **options),
            lambda x, h: stock_scan(1, x, h, **options),
            [b, initial],
        )

    def compare_linear_scan(reverse):
        scan = functools.partial(distributed.linear_scan, axis=0, reverse=reverse, group=me.group)
        stock = functools.partial(stock_scan, reverse=reverse)
        compare(lambda a, b, h: scan(a, b, initial=h), stock, [a, b, initial])
        compare(lambda b, a: scan(a, b), lambda b, a: stock(a, b, b.new_zeros(())), [b, a[:3, 0]])
        compare(lambda b, h: scan(0.9, b, initial=h), lambda b, h: stock(0.9, b, h), [b, initial])
        compare(lambda b: scan(0.9, b), lambda b: stock(0.9, b, b.new_zeros(())), [b])

    for reverse in (False, True):
        compare_cumsum(reverse=reverse)
        compare_cumsum(reverse=reverse, exclusive=True)
        compare_cumsum(reverse=reverse, include_initial=True)
        compare_linear_scan(reverse)
    compare(lambda x: x / distributed.sum(x, 0, group=me.group), lambda x: x / x.sum(0), [b])


def check_gradients_beyond_the_results_dtype(me):
    """Each of these gradients fits its float32 tensor, but not the float16 result."""
    options = {"dtype": torch.float16, "group": me.group}
    x, a, initial = (me.tensor(np.zeros(s, "f4")).requires_grad_() for s in ((1, 100_000), (), ()))

    def gradients(result, weight, *inputs):
        return torch.autograd.grad(result, inputs, torch.full_like(result, weight))

    result = distributed.cumsum(x, 1, initial=initial, **options)
    of_x, of_initial = gradients(result, 1, x, initial)
    assert (of_x[0, 0], of_initial) == (100_000 * (me.count - me.rank), 100_000)
    assert gradients(distributed.sum(x, **options), 2**15, x)[0][0, 0] == 2**15 * me.count
    result = distributed.linear_scan(a + 1, x, 0, initial=initial + 1, **options)
    assert gradients(result, 1, a)[0] == 100_000 * (me.count - me.rank)


CHECKS = [
    check_cumsum,
    check_sum,
    check_linear_scan,
    check_rounding,
    check_gradients,
    check_gradients_beyond_the_results_dtype,
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("count", [2, 3, 4])
def test_local_shards(four_ranks, count, check):
    four_ranks(among, count, check)


def check_on_gpu():
    for check in CHECKS:
        check(Member(device="cuda"))


@pytest.mark.gpu
@pytest.mark.parametrize(("backend", "count"), [("nccl", 1), ("gloo", 2)])
def test_gpu_shards(tmp_path, backend, count):
    with world(backend, count, tmp_path) as run:
        run(check_on_gpu)


@contextlib.contextmanager
def collectives():
    """Gives a list that ends up with the bytes that this rank sent in each collective."""
    counter = CommDebugMode()
    gather = mock.patch.object(dist, "all_gather_into_tensor", wraps=dist.all_gather_into_tensor)
    with counter, gather as spy:
        sizes = []
        yield sizes
    sizes += [call.args[1].nbytes for call in spy.call_args_list]
    assert counter.get_total_counts() == len(sizes)


def check_one_small_collective():
    recurrence = functools.partial(distributed.linear_scan, 0.5)
    for function in (distributed.cumsum, distributed.sum, recurrence):
        with collectives() as sizes:
            function(torch.ones(10))
            function(torch.ones(100_000))
        assert sizes == [4096, 4096]
    mesh = init_device_mesh("cpu", (4,))
    x = distribute_tensor(torch.ones(8, 5), mesh, [Shard(0)])
    with collectives() as sizes:
        for function in (distributed.cumsum, distributed.sum, recurrence):
            function(x, 0)
            function(x, 1)
    assert sizes == [4096] * 3


def check_repeatable():
    x = torch.tensor(np.random.default_rng(dist.get_rank()).normal(size=100_000))
    first = distributed.cumsum(x)
    torch.set_num_threads(2)
    assert torch.equal(distributed.cumsum(x), first)
    torch.set_num_threads(1)
    totals = [None] * 4
    dist.all_gather_object(totals, distributed.sum(x).item())
    assert len(set(totals)) == 1


def check_disagreement():
    odd = dist.get_rank() == 2
    message = r"ranks \[0, 1, 3\] disagree" if odd else r"ranks \[2\] disagree"
    for shape, dtype, reverse in (
        ((5, 3, 2), torch.float32, False),
        ((5, 2, 4), torch.float32, False),
        ((5, 2, 3), torch.complex64, False),
        ((5, 2, 3), torch.float32, True),
    ):
        x = torch.ones(shape, dtype=dtype) if odd else torch.ones(5, 2, 3)
        out = torch.zeros_like(x)
        with pytest.raises(ValueError, match=message):
            distributed.cumsum(x, 0, reverse=odd and reverse, out=out)
        assert not out.any()


def check_bad_input():
    x, mesh = torch.ones(4), init_device_mesh("cpu", (4,))
    sharded = distribute_tensor(x, mesh, [Shard(0)])
    matrix = distribute_tensor(torch.ones(8, 3), mesh, [Shard(0)])
    pair = distribute_tensor(torch.ones(2), mesh, [Replicate()])

    def with_tangent(x, **options):
        with torch.autograd.forward_ad.dual_level():
            distributed.cumsum(torch.autograd.forward_ad.make_dual(x, x), **options)

    for call, error, message in (
        (lambda: distributed.cumsum(x, offsets=torch.tensor([0, 4])), ValueError, "span shards"),
        (lambda: distributed.sum(sharded, offsets=torch.tensor([0, 4])), ValueError, "span shards"),
        (lambda: distributed.cumsum(sharded, include_initial=True), ValueError, "cannot grow"),
        (lambda: distributed.cumsum(sharded, group=dist.group.WORLD), ValueError, "own mesh"),
        (lambda: distributed.linear_scan(x, sharded), TypeError, "a DTensor on the mesh"),
        (lambda: distributed.linear_scan(sharded, x), TypeError, "local shard"),
        (lambda: distributed.sum(DTensor.from_local(x, mesh, [Partial()])), ValueError, "Partial"),
        (lambda: distributed.cumsum(matrix, 1, initial=pair), ValueError, "must broadcast"),
        (lambda: distributed.linear_scan(pair, sharded), ValueError, "broadcast"),
        (lambda: torch.func.jvp(distributed.cumsum, (x,), (x,)), RuntimeError, "functorch"),
        (lambda: torch.vmap(distributed.cumsum)(x[None]), RuntimeError, "functorch"),
        (lambda: with_tangent(x), NotImplementedError, "jvp"),
        (lambda: with_tangent(x, out=x.clone()), ValueError, "gradient"),
        (lambda: distributed.cumsum(x.numpy()), TypeError, "torch tensor"),
        (lambda: distributed.cumsum(x, 1), IndexError, "axis"),
        (lambda: distributed.cumsum(x, out=x.half()), TypeError, "float16"),
        (lambda: distributed.sum(x.clone().requires_grad_(), out=x[0]), ValueError, "gradient"),
    ):
        with pytest.raises(error, match=message):
            call()
    if dist.get_rank(group := last_ranks(2)) < 0:
        with pytest.raises(ValueError, match="leaves this rank out"):
            distributed.sum(x, group=group)


def test_the_manual_s_sample(four_ranks):
    four_ranks(exec, TORCH_SAMPLE, {})


@pytest.mark.parametrize(
    "check", [check_one_small_collective, check_repeatable, check_disagreement, check_bad_input]
)
def test_promises(four_ranks, check):
    four_ranks(check)


def check_dtensor(mesh_shape, placements):
    mesh = init_device_mesh("cpu", mesh_shape)
    generator = np.random.default_rng(0)
    # Five rows leave the last of four ranks with none.
    wholes = [torch.tensor(generator.normal(size=shape)) for shape in ((5, 3), (5, 1), (3,))]
    layouts = placements, *[[Replicate()] * mesh.ndim] * 2
    spread = [distribute_tensor(x, mesh, each) for x, each in zip(wholes, layouts, strict=True)]
    for tensor in (*wholes, *spread):
        tensor.requires_grad_()

    for function, stock in (
        (lambda x, a, h: distributed.cumsum(x, 1), lambda x, a, h: x.cumsum(1)),
        (
            lambda x, a, h: distributed.cumsum(x, 0, initial=h, exclusive=True, reverse=True),
            lambda x, a, h: stock_scan(1, x, h, exclusive=True, reverse=True),
        ),
        (
            lambda x, a, h: distributed.linear_scan(a, x, 0, initial=h),
            lambda x, a, h: stock_scan(a, x, h),
        ),
        (lambda x, a, h: distributed.sum(x), lambda x, a, h: x.sum()),
        (lambda x, a, h: distributed.sum(x, 0), lambda x, a, h: x.sum(0)),
        (
            lambda x, a, h: distributed.sum(x, 1, keepdim=True),
            lambda x, a, h: x.sum(1, keepdim=True),
        ),
    ):
        result, expected = function(*spread).full_tensor(), stock(*wholes)
        torch.testing.assert_close(result, expected)
        found = torch.autograd.grad(result.sin().sum(), spread, allow_unused=True)
        torch.testing.assert_close(
            [gradient if gradient is None else gradient.full_tensor() for gradient in found],
            torch.autograd.grad(expected.sin().sum(), wholes, allow_unused=True),
        )

    x = spread[0].detach()
    if Shard(1) not in placements:
        offsets, whole = torch.tensor([0, 1, 3]), wholes[0].detach()
        totals = torch.stack([whole[:, 0], whole[:, 1:].sum(1)], 1)
        torch.testing.assert_close(distributed.sum(x, 1, offsets=offsets).full_tensor(), totals)
    expected = x.full_tensor().cumsum(0)
    assert distributed.cumsum(x, 0, out=x) is x
    torch.testing.assert_close(x.full_tensor(), expected)


@pytest.mark.parametrize(
    ("mesh_shape", "placements"),
    [
        ((4,), [Shard(0)]),
        ((4,), [Shard(1)]),
        ((2, 2), [Shard(1), Shard(0)]),
        ((2, 2), [Shard(0), Shard(0)]),
        ((2, 2), [Replicate(), Shard(0)]),
    ],
    ids=str,
)
def test_dtensor(four_ranks, mesh_shape, placements):
    four_ranks(check_dtensor, mesh_shape, placements)
