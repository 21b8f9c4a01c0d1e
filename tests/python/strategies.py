"""Hypothesis strategies for arrays of every layout, and for the options that go with them."""

import numpy as np
from hypothesis import strategies as st

SIZES = st.sampled_from([1, 2, 3, 5, 8, 0])
LENGTHS = st.sampled_from([31, 32, 33, 130, 1025])


@st.composite
def shapes(draw, min_rank=1):
    """Small, but for at most one dimension."""
    shape = draw(st.lists(SIZES, min_size=min_rank, max_size=4))
    if shape and draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = draw(LENGTHS)
    return tuple(shape)


def axes(shape):
    return st.integers(-len(shape), len(shape) - 1)


def values(shape, dtype, seed):
    """Floats lie between -1 and 1, and integers anywhere, so that their sums wrap."""
    random = np.random.default_rng(seed)
    if dtype.kind in "iub":
        high = 2 if dtype.kind == "b" else 2**64
        return np.asarray(random.integers(0, high, shape, np.uint64)).astype(dtype)
    parts = random.uniform(-1, 1, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)


@st.composite
def layouts(draw, shape, steps=(1, 1, 2, -1)):
    """A buffer's shape, and a function that cuts a permuted and sliced view of `shape` from it."""
    order = draw(st.permutations(range(len(shape))))
    buffer, cuts = [], []
    for size in (shape[d] for d in order):
        step, margin = draw(st.sampled_from(steps)), draw(st.sampled_from([0, 0, 1]))
        buffer.append(size * abs(step) + margin)
        cuts.append((slice(margin, None, abs(step)), slice(None, None, 1 if step > 0 else -1)))

    def cut(array):
        array = array[(*(first for first, _ in cuts), ...)][(*(last for _, last in cuts), ...)]
        back = tuple(order.index(d) for d in range(len(shape)))
        return array.permute(back) if hasattr(array, "permute") else array.transpose(back)

    return tuple(buffer), cut


def squeezed(shape):
    """The shape with some dimensions cut to one."""
    return st.tuples(*(st.sampled_from([size, size, size, 1]) for size in shape))


@st.composite
def arrays(draw, shape, dtype):
    """With negative and zero strides too."""
    buffer, cut = draw(layouts(draw(squeezed(shape))))
    return np.broadcast_to(cut(values(buffer, dtype, draw(st.integers(0, 9)))), shape)


@st.composite
def broadcasting(draw, shape, dtype):
    """An array that broadcasts to the shape."""
    own = draw(squeezed(shape))[draw(st.sampled_from([0, 0, 1, 4])) :]
    return draw(arrays(own, dtype))


@st.composite
def offsets(draw, length):
    inner = sorted(draw(st.lists(st.integers(0, length), max_size=5)))
    return np.array([0, *inner, length], draw(st.sampled_from([np.int32, np.int64])))


@st.composite
def starts(draw, shape, axis, dtype):
    """The options of both scans: `reverse`, `offsets` and `initial`."""
    options = {"reverse": draw(st.booleans())}
    target = list(shape)
    if draw(st.booleans()):
        options["offsets"] = draw(offsets(shape[axis]))
        target[axis] = len(options["offsets"]) - 1
    else:
        del target[axis]
    widest = np.dtype({"i": "int64", "u": "uint64", "c": "complex128"}.get(dtype.kind, "float64"))
    scalar = st.integers(0, 9).map(lambda seed: values((), widest, seed).item())
    array = st.sampled_from([dtype, widest]).flatmap(lambda own: broadcasting(tuple(target), own))
    if draw(st.booleans()):
        options["initial"] = draw(scalar | array)
    return options
