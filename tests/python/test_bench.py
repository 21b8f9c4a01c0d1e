"""`upsweep bench`, at tiny sizes. No test here depends on how long anything takes."""

import csv
import importlib.util
import io
import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest

import upsweep
from upsweep.bench import devices, report, suites
from upsweep.bench.reference import tree_scan
from upsweep.bench.results import Implementation, Result
from upsweep.bench.workload import Workload
from upsweep.cli import main

QUICK = ["--repeats", "1", "--budget", "0.001"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
HEADER = "op,shape,axis,dtype,result,option,use\n"

# Every option, on rows both wide and narrow, since the peers' formulas differ between them.
EVERY_OPTION = (
    HEADER
    + """\
cumsum,301,0,int32,int32,include_initial,
cumsum,3x50x2,1,bool,int64,,
cumsum,3x50x2,1,float64,float64,reverse exclusive,
cumsum,40,0,complex128,complex128,,
cumsum,3x50x2,1,float64,float64,segments=0.7 reverse exclusive,
sum,3x50x2,1,float64,float64,segments=2 skewed,
sum,50,0,uint8,int32,,
add,5x7,0,float64,float64,transposed,
add,5x7,0,float64,float64,bias,
add,5x7,0,int16,int16,shifted,
linear_scan,2x37,1,float64,float64,scalar reverse,
linear_scan,2x9x600,1,float64,float64,segments=3 reverse,
"""
)


@pytest.fixture
def bench(capsys):
    def run(*arguments, device="cpu", status=0):
        command = ["bench", *map(str, arguments), "--device", device, "--format", "json", *QUICK]
        returned = main(command)
        output = capsys.readouterr().out
        assert returned == status, output
        return json.loads(output)

    return run


def test_the_default_is_the_three_jobs(bench):
    rows = bench("--scale", 1e-4, "--peers", "numpy")
    assert [(row["use"], row["implementation"]) for row in rows] == list(
        itertools.product(
            ["prefixsum_v2", "vectorsum_v2", "vectoradd_v2"], ["upsweep/numpy", "numpy"]
        )
    )
    scan, stock = rows[:2]
    assert 0 < scan["error"] <= 2**-24 < stock["error"]
    time = scan["microseconds"]
    assert scan["gigabytes_per_second"] == pytest.approx(8 * int(scan["shape"]) / time / 1e3, 1e-3)
    assert scan["times_copy"] == pytest.approx(time / scan["copy_microseconds"], 1e-3)
    assert devices.processor_name() in scan["hardware"]


@pytest.mark.parametrize(
    ("library", "device"),
    [
        *((library, "cpu") for library in ("numpy", "torch", "jax")),
        *(pytest.param(name, "cuda", marks=pytest.mark.gpu) for name in ("torch", "cupy", "jax")),
    ],
)
def test_upsweep_the_peer_and_the_reference_agree(bench, tmp_path, library, device):
    pytest.importorskip(library)
    table = tmp_path / "table.csv"
    table.write_text(EVERY_OPTION)
    rows = bench("--workloads", table, "--through", library, "--peers", library, device=device)
    assert len(rows) == 2 * (EVERY_OPTION.count("\n") - 1)
    assert [row for row in rows if row["failure"] or not row["error"] < 1e-12] == []


@pytest.mark.parametrize(("peer", "option"), [("scipy", "scalar"), ("compile", "reverse")])
def test_other_ways_to_write_the_recurrence(bench, peer, option):
    pytest.importorskip("torch" if peer == "compile" else peer)
    call = ["--op", "linear_scan", "--shape", "3x4", "--dtype", "float64", "--option", option]
    (row,) = bench(*call, "--through", "none", "--peers", peer)
    assert row["error"] < 1e-12


@pytest.mark.parametrize("suite", ["table", "operators", "sizes", "small", "sweep", "random"])
def test_every_suite_runs(bench, monkeypatch, suite):
    pytest.importorskip("ml_dtypes")
    monkeypatch.setattr(devices, "BATCH_LIMIT", 1)
    rows = bench(suite, "--scale", 1e-5, "--count", 3, "--peers", "none")
    assert len(rows) >= 6
    assert all(row["microseconds"] > 0 and row["error"] is not None for row in rows)
    expected = ("host", False) if suite == "small" else ("wall", True)
    assert {(row["clock"], row["out"]) for row in rows} == {expected}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_backward_counts_the_bytes_of_both_passes(bench, library, device):
    pytest.importorskip(library)
    call = ["--shape", 100, "--op", "add,cumsum,linear_scan", "--backward"]
    rows = bench(*call, "--through", library, "--peers", library, device=device)
    moved = [round(row["gigabytes_per_second"] * row["microseconds"] * 1e3 / 400) for row in rows]
    assert moved == [4, 4, 8, 8]


def test_a_wrong_result_fails_the_run(bench, monkeypatch):
    monkeypatch.setattr(upsweep, "cumsum", lambda x, axis, dtype, out: out)
    (row,) = bench("--shape", 100, "--peers", "none", status=1)
    assert row["failure"].startswith("wrong result")


def test_a_result_that_should_overflow_is_right():
    options = "--device cpu --shape 100000 --dtype int32:float16 --peers none --repeats 1"
    assert main(["bench", *options.split()]) == 0


def test_a_failing_peer_is_recorded_and_skipped(bench, monkeypatch):
    def refuse(*arguments, **options):
        raise RuntimeError("no such kernel")

    monkeypatch.setattr(np, "cumsum", refuse)
    rows = bench("--shape", "10,20", "--peers", "numpy")
    assert [row["failure"] for row in rows] == ["", "RuntimeError: no such kernel"] * 2


def test_numpy_alone_is_enough():
    hidden = "torch", "jax", "cupy", "scipy", "ml_dtypes", "matplotlib", "dask"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({hidden})); from upsweep.cli import main;"
        "sys.exit(main(['bench', '--scale', '1e-4', '--repeats', '1']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("\n  copy") == 3
    assert "Speed over the fastest peer's" in done.stdout
    assert "[1/3" in done.stderr


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_saved_results_load_as_they_were(bench, tmp_path, suffix):
    table, saved = tmp_path / "table.csv", tmp_path / f"saved.{suffix}"
    table.write_text(HEADER + "sum,9,0,int8,int8,,=1+1\nsum,8,0,int8,int8,,'tis $5^$\n")
    rows = bench("--workloads", table, "--peers", "numpy", "--save", saved)
    for row in rows:
        for derived in ("gigabytes_per_second", "times_copy"):
            row[derived] = pytest.approx(row[derived], 1e-3)
    assert bench("--load", saved) == rows
    assert [row["use"] for row in bench("--load", saved, "--only", "sum 9")] == ["=1+1"] * 2
    if suffix == "csv":
        assert next(csv.DictReader(io.StringIO(saved.read_text())))["use"] == "'=1+1"


@pytest.mark.skipif(not importlib.util.find_spec("matplotlib"), reason="needs matplotlib")
@pytest.mark.parametrize(
    ("chart", "text"),
    [
        ("peers", "cumsum 1x40x1 axis=1 float32"),
        ("error", "largest error over largest result"),
        ("sweep", "numpy: sum of float32"),
    ],
)
def test_charts_are_drawn_from_saved_results(bench, tmp_path, chart, text):
    saved, plot = tmp_path / "saved.csv", tmp_path / "plot.svg"
    bench("sweep", "--scale", 6e-7, "--dtype", "float32", "--peers", "numpy", "--save", saved)
    bench("--load", saved, "--plot", plot, "--chart", chart)
    assert text in plot.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--shape 8x0", "positive extents"),
        ("--shape 8 --axis 1", "the axis is 1"),
        ("--shape 8 --dtype float8", "the dtype is 'float8'"),
        ("--shape 8 --op product", "the operation is 'product'"),
        ("--shape 8 --op sum --option reverse", "sum takes segments"),
        ("--shape 8 --option segments=0", "give a mean length"),
        ("table --shape 8", "give only one"),
        ("table --dtype int8", "use --only"),
        ("table --only nothing", "no workload is selected"),
        ("--shape 8 --backward --through numpy", "numpy has no backward pass"),
        ("--shape 8 --peers cupy", "cupy"),
        ("--shape 8 --save results.txt", "must end in .csv or .json"),
        ("--shape 8 --plot chart.doc", "name a .svg"),
        ("--load absent.csv", "absent.csv"),
    ],
)
def test_bad_options_are_explained_before_anything_runs(capsys, arguments, message):
    assert main(["bench", "--device", "cpu", *arguments.split()]) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert output.out == ""


@pytest.mark.parametrize("length", [1, 2, 3, 7, 8, 9, 100])
def test_the_reference_matches_a_loop(length):
    a, b = np.random.default_rng(0).normal(size=(2, length))
    expected = list(itertools.accumulate(range(length), lambda h, t: a[t] * h + b[t], initial=0))
    np.testing.assert_allclose(tree_scan(a.copy(), b.copy(), 0), expected[1:], rtol=1e-12)
    np.testing.assert_allclose(tree_scan(None, b.copy(), 0), b.cumsum(), rtol=1e-12)


@pytest.mark.parametrize(
    ("row", "encoding", "message"),
    [
        ("cumsum,8,,float32,float32,,", "utf-8-sig", "line 2: the axis is ''"),
        ("cumsum,8,0,float32,float32,reverse=1,", "utf-8", "reverse takes no value"),
        ('"' + "x" * 200_000, "utf-8", "field larger"),
        ("cumsum,8,0,float32,float32,,", "utf-16", "not UTF-8"),
    ],
    ids=["axis", "option", "quote", "encoding"],
)
def test_a_bad_table_is_explained(tmp_path, row, encoding, message):
    path = tmp_path / "table.csv"
    path.write_text(f"op,shape,axis,dtype,result,option,use\n{row}\n", encoding)
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        suites.read_table(path)


def test_the_sweep_keeps_its_size_and_reaches_every_corner():
    shapes = list(suites.sweep_shapes(2**26))
    assert all(0.6 < math.prod(shape) / 2**26 < 1.3 for shape in shapes)
    assert {(2**26, 1, 1), (1, 2**26, 1), (1, 2**26 // 3, 3)} <= set(shapes)
    assert len(set(shapes)) == len(shapes)


def test_random_shapes_follow_their_seed():
    first, again, other = (list(suites.random_shapes(2**26, 50, seed)) for seed in "aab")
    assert first == again != other
    assert all(0.5 < math.prod(shape) / 2**26 < 2 for shape in first)


@pytest.mark.parametrize(
    ("times", "warm", "expected"),
    [([9, 3, 1, 2, 7], False, (2, 3)), ([0.5, 3, 1, 2], True, (2, 3)), ([90, 1], True, (90, 1))],
)
def test_the_first_call_counts_only_if_warm_and_slow(times, warm, expected):
    samples = ((time, None) for time in times)
    assert devices.median_time(samples, repeats=3, budget=8, warm=warm)[:2] == expected


def test_the_summary_takes_geometric_means():
    def result(length, name, time):
        workload = Workload("sum", (length,), 0, "int8", "int8")
        return Result(
            workload, Implementation.parse(name), "a chip", microseconds=time, copy_microseconds=1
        )

    times = {"upsweep/numpy": (1, 4), "numpy": (8, 2), "torch": (2, 50)}
    results = [result(row + 1, name, times[name][row]) for row in range(2) for name in times]
    lines = [line.split() for line in report.summary(results)]
    assert [(line[0], line[-2]) for line in lines if line[-1] == "(2)"] == [
        ("upsweep/numpy", "2.00"),
        ("numpy", "4.00"),
        ("torch", "10.00"),
        ("upsweep/numpy", "1.00"),
    ]
    assert " ".join(lines[-1]) == "upsweep/numpy sum 2 int8: 2.00x the time of numpy"
