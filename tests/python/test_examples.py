"""The programs in examples/ run, and what they compute is right."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(device, monkeypatch, capsys):
    """Runs one on the test's device, checks the errors it prints, and gives its variables."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("comparison.DEVICE", device)

    def run(name):
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        printed = capsys.readouterr().out
        errors = re.findall(r"^upsweep .* ms +error (\S+)$", printed, re.MULTILINE)
        assert max(map(float, errors)) < 2e-7
        return variables

    return run


def test_top_p_sampling(run_example):
    example = run_example("top_p_sampling")
    kept = (example["probabilities"] * example["nucleus"]).double().sum(-1)
    assert ((kept > 0.8999) & (kept < 0.901)).all()


def test_packed_sequences(run_example):
    example = run_example("packed_sequences")
    last_positions = example["positions"][example["offsets"][1:] - 1]
    assert (last_positions == example["lengths"] - 1).all()


def test_integral_image(run_example):
    example = run_example("integral_image")
    corner = example["frames"][-1, -31:, -31:].float().mean()
    assert example["blurred"][-1, -1, -1].item() == pytest.approx(corner.item())


def test_advantage_estimation(run_example):
    assert not run_example("advantage_estimation")["goes_on"].all()


def test_gated_recurrence_learns(run_example):
    example = run_example("gated_recurrence")
    assert example["loss"] < 0.1 * example["target"].square().mean()
