"""The package as a whole: what it imports, ships and documents, and how it treats threads."""

import doctest
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import oracle
import upsweep
from processes import run_python

ROOT = Path(__file__).parents[2]
MANUAL = "".join(page.read_text() for page in [ROOT / "README.md", ROOT / "docs" / "python.md"])
SAMPLES = re.findall(r"```pycon\n(.*?)```", MANUAL, re.DOTALL)


def run_doctest(text, names):
    test = doctest.DocTestParser().get_doctest(text, names, "sample", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("name", ["cumsum", "sum", "add", "linear_scan", "info"])
def test_docstring_has_a_working_example(name):
    run_doctest(getattr(upsweep, name).__doc__, {})


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_manual_sample(sample):
    for library in re.findall(r">>> import (torch|jax)", sample):
        pytest.importorskip(library)
    run_doctest(sample, {"numpy": np, "upsweep": upsweep})


def test_no_library_is_imported_before_its_array_arrives():
    script = """
        import sys, upsweep
        def loaded():
            print(sorted({"numpy", "torch", "jax", "cupy", "dask"} & sys.modules.keys()))
        loaded()
        upsweep.cumsum([1, 2])
        loaded()
    """
    done = run_python(script)
    assert (done.stdout, done.stderr) == ("[]\n['numpy']\n", "")


def test_info_has_the_package_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+", upsweep.__version__)
    assert upsweep.info().version == upsweep.__version__


def test_the_gil_is_released():
    x = np.ones(2**24, np.float32)
    upsweep.sum(x)
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL away: the other thread runs only if a call lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(upsweep.sum(x) and ran.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_exit_while_daemon_threads_are_in_a_call():
    script = """
        import threading, time, numpy, upsweep
        def work(x=upsweep.cumsum(numpy.ones(100_000))):
            while True:
                upsweep.cumsum(x)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
    """
    assert run_python(script).stderr == ""


def test_calls_from_many_threads(mutable_kind):
    def work(seed):
        x = np.random.default_rng(seed).integers(0, 100, 100_000 + seed)
        oracle.assert_same_bits(mutable_kind.call(upsweep.cumsum, x), x.cumsum())

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(64)))


def test_no_reference_is_leaked(mutable_kind):
    x, out = (mutable_kind.put(np.ones(3, np.float32)) for _ in range(2))
    watched = x, out, x.dtype

    def calls():
        for _ in range(100):
            upsweep.add(upsweep.cumsum(x, initial=x[0]), 1.5, out=out)
            with pytest.raises(IndexError):
                upsweep.sum(x, 1, out=out)
        return [sys.getrefcount(thing) for thing in watched]

    assert np.abs(np.subtract(calls(), calls())).max() < 50
