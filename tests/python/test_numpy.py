"""Arrays that only NumPy has, and things that are not arrays at all."""

import array
import tracemalloc

import numpy as np
import pytest

import oracle
import upsweep
from array_kinds import BFLOAT16

VALUES = np.arange(1.0, 6.0)
SUMS = VALUES.cumsum()


def unaligned():
    return np.zeros(41, np.uint8)[1:].view(np.float64)


def byte_swapped():
    return np.zeros(5, np.dtype(np.float64).newbyteorder())


def field_of_records():
    return np.zeros(5, [("value", "f8"), ("tag", "i4")])["value"]


@pytest.mark.parametrize("make", [unaligned, byte_swapped, field_of_records])
def test_awkward_memory_as_every_argument(make):
    x, out = make(), make()
    x[...] = VALUES
    oracle.assert_same_bits(upsweep.cumsum(x), SUMS)
    oracle.assert_same_bits(upsweep.cumsum(np.zeros((1, 5)), 0, initial=x)[0], VALUES)
    assert upsweep.add(x, x, out=out) is out
    assert out.tolist() == (2 * VALUES).tolist()
    assert upsweep.cumsum(x, out=x).tolist() == SUMS.tolist()


@pytest.mark.parametrize("make", [VALUES.copy, unaligned, byte_swapped])
def test_read_only_is_read_but_not_written(make):
    frozen = make()
    frozen[...] = VALUES
    frozen.flags.writeable = False
    oracle.assert_same_bits(upsweep.cumsum(frozen), SUMS)
    with pytest.raises(ValueError, match="out is read-only"):
        upsweep.cumsum(VALUES, out=frozen)
    assert frozen.tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    "x", [[1, 2, 3], (1, 2, 3), range(1, 4), array.array("q", [1, 2, 3]), np.longlong([1, 2, 3])]
)
def test_array_likes(x):
    oracle.assert_same_bits(upsweep.cumsum(x), np.int64([1, 3, 6]))


def test_scalars():
    oracle.assert_same_bits(upsweep.sum(2.5), np.array(2.5))
    oracle.assert_same_bits(upsweep.add(1, 2), np.array(3))
    oracle.assert_same_bits(upsweep.add(np.float32([1]), np.float64(2)), np.float64([3]))
    oracle.assert_same_bits(upsweep.linear_scan(np.float64(2), np.float32([1])), np.float32([1]))
    assert upsweep.cumsum(VALUES, np.int64(0), reverse=np.True_, initial=np.int8(1))[0] == 16


def test_a_scalar_that_the_result_cannot_hold():
    with pytest.raises(ValueError, match="b is 300: it must fit in the result's int8"):
        upsweep.add(np.int8([1]), 300)


@pytest.mark.parametrize("dtype", ["float64", float, np.float64, ">f8"])
def test_spellings_of_a_dtype(dtype):
    oracle.assert_same_bits(upsweep.cumsum([1, 2], dtype=dtype), np.float64([1, 3]))


def test_bfloat16_does_not_stall():
    oracle.assert_same_bits(upsweep.sum(np.ones(1024, BFLOAT16)), np.array(1024, BFLOAT16))


@pytest.mark.parametrize("dtype", [object, "U1", "timedelta64[s]", np.longdouble, "i4,i4"])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="x has dtype"):
        upsweep.sum(np.zeros(2, dtype))


def test_masks_are_never_dropped():
    masked = np.ma.array(VALUES, mask=VALUES == 2)
    for call in [
        lambda: upsweep.cumsum(masked),
        lambda: upsweep.sum([[masked, masked]]),
        lambda: upsweep.sum([1.0, np.ma.masked]),
        lambda: upsweep.add(VALUES, masked),
        lambda: upsweep.linear_scan(masked, VALUES),
        lambda: upsweep.cumsum(VALUES[None], 0, initial=masked),
        lambda: upsweep.cumsum(VALUES, out=masked),
    ]:
        with pytest.raises(TypeError, match="masked array"):
            call()


def test_missing_values_are_refused():
    pandas, arrow = map(pytest.importorskip, ("pandas", "pyarrow"))
    for column in (lambda values: pandas.Series(values, dtype="Int64"), arrow.array):
        assert upsweep.cumsum(column([1, 2])).tolist() == [1, 3]
        with pytest.raises(TypeError, match="missing values"):
            upsweep.cumsum(column([1, None]))


def test_subclasses_with_arithmetic_of_their_own_are_refused():
    class Metres(np.ndarray):
        def __array_ufunc__(self, *arguments, **options):
            return NotImplemented

    with pytest.raises(TypeError, match="arithmetic of its own"):
        upsweep.sum(VALUES.view(Metres))


def test_sparse_arrays_are_refused():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match="dense"):
        upsweep.sum(sparse.eye_array(3))


def test_a_file_is_scanned_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "values", np.float64, "w+", shape=5)
    mapped[...] = VALUES
    assert upsweep.cumsum(mapped, out=mapped) is mapped
    assert mapped.tolist() == SUMS.tolist()


@pytest.mark.parametrize("cut", [np.s_[...], np.s_[::2], np.s_[::-1, 1:]])
def test_strided_input_is_not_copied(cut):
    x = np.ones((512, 512))[cut].T
    upsweep.sum(x)
    tracemalloc.start()
    try:
        upsweep.sum(x)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 50
    finally:
        tracemalloc.stop()
