"""Self-contained GPU MODE submissions, made from the library's own kernel headers."""

import re
from importlib.resources import files
from string import Template

# Each problem's element type, and what its `custom_kernel` returns.
PROBLEMS = {
    "prefixsum_v2": ("float32", "out"),
    "vectorsum_v2": ("float32", "out.view(())"),
    "vectoradd_v2": ("float16", "out"),
}

_OWN_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


def _inline(name: str, seen: set[str]) -> str:
    """A file's text, with each of the project's headers in place of its first inclusion."""
    if name in seen:
        return ""
    seen.add(name)
    folder = files("upsweep") / ("include" if name.startswith("upsweep/") else "submission")
    text = (folder / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
    return _OWN_INCLUDE.sub(lambda match: _inline(match[1], seen), text)


def generate(problem: str, gpu: str) -> str:
    """The text of a submission for one of PROBLEMS, on the leaderboard's GPU of that name."""
    if problem not in PROBLEMS:
        raise ValueError(f"problem is {problem!r}: it must be one of {', '.join(PROBLEMS)}")
    if not re.fullmatch(r"\w[\w-]*", gpu, re.ASCII):
        raise ValueError(f"gpu is {gpu!r}: it must be one word, such as H100, B200, A100 or L4")
    dtype, result = PROBLEMS[problem]
    template = (files("upsweep") / "submission" / "template.txt").read_text(encoding="utf-8")
    return Template(template).substitute(
        problem=problem, gpu=gpu, dtype=dtype, result=result, source=_inline(f"{problem}.cu", set())
    )
