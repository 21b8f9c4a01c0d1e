"""What the tests of sharded calls share: their options and their hard inputs."""

import itertools
import math
import re
from fractions import Fraction
from pathlib import Path

import numpy as np

MANUAL = (Path(__file__).parents[2] / "docs" / "distributed.md").read_text()
TORCH_SAMPLE, DASK_SAMPLE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)

SCAN_OPTIONS = [
    {},
    {"exclusive": True},
    {"reverse": True, "initial": 3},
    {"reverse": True, "exclusive": True},
    {"include_initial": True, "initial": 2},
    {"include_initial": True, "reverse": True},
]

# Recurrences whose products leave float64's range within a shard: a, b and the initial state.
EXTREME_RECURRENCES = [
    ([1e200] * 12, [0.0] * 11 + [1.0], 0.0),
    ([1e200] * 3 + [1e-200] * 3 + [1e200] * 3 + [0.0] * 3, [0.0] * 12, 1e-300),
    ([1e-200] * 12, [1.0] * 12, math.inf),
    ([0.5] * 5 + [math.inf] + [0.5] * 6, [1.0] * 12, 0.0),
    ([0.5] * 4 + [0.0] + [0.5] * 7, [1.0, math.inf] + [1.0] * 10, 0.0),
]


def rounded_once(x):
    """The exact running sums of a vector, each rounded to float32."""
    return np.array(
        [float(total) for total in itertools.accumulate(map(Fraction, x.tolist()))], "f4"
    )
