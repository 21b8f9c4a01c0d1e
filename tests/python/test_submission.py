import ast
import importlib.util
import shutil
import subprocess

import pytest

from upsweep.cli import main
from upsweep.submission import PROBLEMS, generate

each_problem = pytest.mark.parametrize("problem", PROBLEMS)


def cuda_source(text):
    for node in ast.parse(text).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "CUDA_SOURCE":
            return ast.literal_eval(node.value)
    raise AssertionError("the submission has no CUDA source")


@each_problem
def test_a_submission_meets_the_services_rules(problem, capsys):
    assert main(["submission", problem, "--gpu", "H100"]) == 0
    text = capsys.readouterr().out
    assert text.startswith(f"#!POPCORN leaderboard {problem}\n#!POPCORN gpu H100\n")
    assert len(text.encode()) < 10**6
    assert "stream" not in text.lower()
    assert '#include "' not in cuda_source(text)


@each_problem
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_submission_compiles_with_no_header_of_ours(problem, tmp_path):
    (tmp_path / "kernel.cu").write_text(cuda_source(generate(problem, "A100")))
    command = ["nvcc", "-std=c++20", "-arch=sm_80", "-c", "kernel.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "kernel.o").stat().st_size > 0


@pytest.mark.parametrize(
    ("problem", "gpu", "named"),
    [("sort_v2", "H100", "problem"), ("prefixsum_v2", "H100\nimport os", "gpu")],
)
def test_bad_arguments_are_named(problem, gpu, named, capsys):
    assert main(["submission", problem, "--gpu", gpu]) == 2
    captured = capsys.readouterr()
    assert f"{named} is" in captured.err
    assert not captured.out


@pytest.mark.gpu
@each_problem
def test_a_submission_gives_the_exact_result(problem, tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    path = tmp_path / "submission.py"
    path.write_text(generate(problem, "H100"))
    spec = importlib.util.spec_from_file_location("submission", path)
    submission = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(submission)
    for count in (0, 1, 7, 1023, 70_001, 9_000_001):
        # Whole numbers, whose float64 sums are exact in any order.
        x = torch.randint(0, 1000, (count,), device="cuda").float()
        if problem == "vectoradd_v2":
            a, b = x.half(), x.flip(0).half() / 8
            data, expected = (a, b, torch.empty_like(a)), a + b
        elif problem == "vectorsum_v2":
            data, expected = (x, x.new_empty(1)), x.double().sum().float()
        else:
            data, expected = (x, torch.empty_like(x)), x.double().cumsum(0).float()
        assert torch.equal(submission.custom_kernel(data), expected)
