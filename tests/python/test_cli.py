import subprocess
import sys

import pytest

import upsweep
from upsweep.cli import main


def test_info_names_the_build_and_the_hardware():
    command = [sys.executable, "-m", "upsweep", "info"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    info = upsweep.info()
    assert output.startswith(f"upsweep {info.version}\n")
    assert info.cpu_instructions in output
    assert (info.cuda_build or "not built") in output


def test_a_command_is_required(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "{info,bench,submission}" in capsys.readouterr().err


def test_the_gpu_is_refused_with_the_reason(capsys):
    if upsweep.info().gpu:
        pytest.skip("this machine has a GPU")
    assert main(["bench", "--device", "cuda"]) == 2
    reason = "no GPU was found" if upsweep.info().cuda_build else "built without CUDA"
    assert reason in capsys.readouterr().err
