"""Inputs for which other libraries have given wrong answers."""

import os

import numpy as np
import pytest

import oracle
import upsweep

INT32, INT64 = np.dtype("int32"), np.dtype("int64")


def test_a_total_does_not_fall(kind):
    result = kind.call(upsweep.cumsum, np.float32([2**24, 1, 1, 0]))
    assert result.tolist() == [16777216, 16777216, 16777218, 16777218]


def test_a_cdf_does_not_fall(kind):
    random = np.random.default_rng(0)
    weights = np.exp(random.standard_normal(32000, np.float32)) * (random.random(32000) < 0.5)
    steps = np.diff(kind.call(upsweep.cumsum, weights / weights.sum()))
    assert (steps >= 0).all()
    assert (steps[weights[1:] == 0] == 0).all()


def test_float16_is_accumulated_in_float64(kind):
    x = np.random.default_rng(0).standard_normal(500_000).astype(np.float16)
    expected = x.astype(np.float64).cumsum().astype(np.float16)
    oracle.assert_same_bits(kind.call(upsweep.cumsum, x), expected)


def test_narrow_integers_do_not_wrap_in_their_own_type(kind):
    result = kind.call(upsweep.cumsum, np.int8([100, 28, 1]), exclusive=True, dtype=INT32)
    oracle.assert_same_bits(result, np.int32([0, 100, 128]))


def test_a_negative_start_does_not_cancel_a_true(kind):
    for initial in (-1, np.array(-1)):
        result = kind.call(upsweep.cumsum, np.ones(2, bool), dtype=np.dtype(bool), initial=initial)
        assert result.tolist() == [True, True]


def test_a_converted_input_leaves_an_initial_within_out_alone(mutable_kind):
    kind = mutable_kind
    out = kind.put(np.float32([[10, 20], [30, 40]]))
    upsweep.cumsum(kind.put(np.int16([[1, 2], [3, 4]])), 0, out=out, initial=out[1])
    assert kind.get(out).tolist() == [[31, 42], [34, 46]]


def test_bools_are_counted(kind):
    oracle.assert_same_bits(kind.call(upsweep.cumsum, np.ones(4, bool)), np.int64([1, 2, 3, 4]))


def test_zero_keeps_its_sign(kind):
    x = np.float32([-0.0, -0.0, 1])
    oracle.assert_same_bits(kind.call(upsweep.cumsum, x), x)
    for zero in (0.0, -0.0):
        result = kind.call(upsweep.cumsum, x, initial=zero)
        oracle.assert_same_bits(result, np.float32([zero, zero, 1]))


@pytest.mark.parametrize("length", [1, 33, 4097, 100_003])
def test_infinity_does_not_turn_to_nan(kind, length):
    assert np.isposinf(kind.call(upsweep.cumsum, np.full(length, np.inf))).all()


def test_negative_strides(kind):
    x = np.arange(12.0).reshape(3, 4)[:, ::-1]
    assert kind.call(upsweep.cumsum, x, 1)[0].tolist() == [3, 5, 6, 6]


def test_shifted_wider_output(mutable_kind):
    buffer = mutable_kind.put(np.zeros(3, INT64))
    upsweep.cumsum(mutable_kind.put(np.int32([3, 4])), out=buffer[1:])
    assert mutable_kind.get(buffer).tolist() == [0, 3, 7]


def test_empty_axis(kind):
    x = np.zeros((2, 0), np.float32)
    assert kind.call(upsweep.cumsum, x, 1).shape == (2, 0)
    oracle.assert_same_bits(kind.call(upsweep.sum, x, 1), np.float32([0, 0]))
    with pytest.raises(IndexError, match="axis 2"):
        kind.call(upsweep.cumsum, x, 2)


def test_no_dimensions(kind):
    x = np.array(3, np.float32)
    oracle.assert_same_bits(kind.call(upsweep.cumsum, x), x)
    oracle.assert_same_bits(kind.call(upsweep.sum, x, -1), x)
    oracle.assert_same_bits(kind.call(upsweep.linear_scan, 0.5, x, initial=2), np.array(x + 1))
    assert kind.call(upsweep.cumsum, x, include_initial=True).tolist() == [0, 3]


def test_same_bits_on_every_run(kind):
    x = kind.put((np.arange(10**6) * np.pi % 1).astype(np.float32))
    assert len({kind.get(upsweep.cumsum(x)).tobytes() for _ in range(5)}) == 1


def test_leading_zero(kind):
    x = np.ones(3, INT64)
    assert kind.call(upsweep.cumsum, x, exclusive=True).tolist() == [0, 1, 2]
    assert kind.call(upsweep.cumsum, x, include_initial=True).tolist() == [0, 1, 2, 3]


def test_reverse_is_not_a_subtraction(kind):
    assert kind.call(upsweep.cumsum, np.float32([1e8] * 32 + [1] * 32), reverse=True)[32] == 32


def test_segments(kind):
    x, offsets = np.arange(1, 6), np.array([0, 3, 3, 5])
    assert kind.call(upsweep.cumsum, x, offsets=offsets).tolist() == [1, 3, 6, 4, 9]
    assert kind.call(upsweep.sum, x, offsets=offsets).tolist() == [6, 0, 9]


def test_recurrence(kind):
    assert kind.call(upsweep.linear_scan, 0.5, np.arange(1.0, 5)).tolist() == [1, 2.5, 4.25, 6.125]


@pytest.mark.parametrize("initial", [2.0**24 + 1, np.array(2.0**24 + 1)])
def test_initial_is_not_rounded_first(kind, initial):
    assert kind.call(upsweep.cumsum, np.float32([1]), initial=initial).tolist() == [2**24 + 2]


def test_torch_names_for_the_options(kind):
    x = np.arange(6).reshape(2, 3)
    assert kind.call(upsweep.sum, x, dim=1, keepdim=True).tolist() == [[3], [12]]
    assert kind.call(upsweep.cumsum, x, dim=0)[1].tolist() == [3, 5, 7]
    assert kind.call(upsweep.linear_scan, 2, x * 1.0, dim=0)[1].tolist() == [3, 6, 9]


@pytest.fixture
def room(device):
    """Gives torch, if the device has so many gigabytes free."""
    import torch

    def check(gigabytes):
        host = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if (torch.cuda.mem_get_info()[0] if device == "cuda" else host) < (gigabytes + 2) * 1e9:
            pytest.skip(f"needs {gigabytes} GB of free memory")
        return torch

    yield check
    torch.cuda.empty_cache()


@pytest.mark.huge
def test_a_total_does_not_stall(device, room):
    torch = room(3)
    assert upsweep.cumsum(torch.ones(2**28, device=device))[-1] == 268435456


@pytest.mark.huge
def test_a_vector_past_2_to_the_32(device, room):
    torch = room(5)
    x = torch.ones(2**32 + 5, dtype=torch.uint8, device=device)
    assert upsweep.sum(x) == 2**32 + 5
    assert upsweep.cumsum(x, out=x)[-7:].tolist() == [255, 0, 1, 2, 3, 4, 5]


@pytest.mark.huge
def test_positions_past_2_to_the_32(device, room):
    torch = room(27)
    x = torch.full((65536, 100_000), 1e-5, device=device)
    assert (upsweep.cumsum(x, 1, out=x)[:, -1] - 1).abs().max() <= 2.0**-23


@pytest.mark.huge
def test_offsets_past_2_to_the_32(device, room):
    torch = room(41)
    x = torch.zeros((309504, 1, 16384), device=device)
    out = upsweep.cumsum(x, 1, out=torch.ones_like(x))
    assert out.min() == 0
    assert out.max() == 0
