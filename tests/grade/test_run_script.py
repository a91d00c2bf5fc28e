"""`python eval/run.py` with the real problem, in real processes."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from cholkit.paths import builtin_project

SCRIPT = builtin_project() / "eval" / "run.py"

# Triton serves n = 1, and torch the rest.
MIXED = """
import torch
import triton
import triton.language as tl
from task import input_t, output_t

@triton.jit
def root(source, target):
    index = tl.program_id(0)
    tl.store(target + index, tl.sqrt(tl.load(source + index)))

def custom_kernel(data: input_t) -> output_t:
    if data.shape[-1] > 1:
        return torch.linalg.cholesky_ex(data).L
    factor = torch.empty_like(data)
    root[(len(data),)](data, factor)
    return factor
"""


def run(folder, source, *arguments, **environment):
    (folder / "my kernel.py").write_text(source)
    command = [sys.executable, SCRIPT, "--submission", "my kernel.py", "--json", "run.json"]
    inherited = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    done = subprocess.run(
        [*command, *arguments],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    return done, json.loads((folder / "run.json").read_text())


@pytest.mark.slow
def test_without_a_gpu_triton_is_interpreted_and_torch_is_labelled(tmp_path):
    shapes = ["--shape", "3x1", "--shape", "1x300"]
    environment = {"CUDA_VISIBLE_DEVICES": "", "CHOLKIT_NO_HISTORY": ""}
    done, saved = run(tmp_path, MIXED, *shapes, "--seed", "4294967295", **environment)
    assert done.returncode == 0, done.stderr
    assert [row["status"] for row in saved["rows"]] == ["pass", "torch"]
    assert (saved["device"], saved["torch"]) == ("CPU", torch.__version__)
    assert json.loads((tmp_path / ".cholkit/history/1/record.json").read_text())["run"] == saved


@pytest.mark.slow
def test_file_without_custom_kernel_is_named(tmp_path):
    done, saved = run(tmp_path, "")
    assert done.returncode == 1 and not saved["passed"]
    assert "defines no function custom_kernel" in done.stdout and "Traceback" not in done.stderr


@pytest.mark.gpu
def test_quick_run_on_a_gpu(tmp_path):
    done, saved = run(tmp_path, MIXED, "--quick", "--shape", "3x1", "--shape", "64x256")
    assert done.returncode == 0, done.stderr
    assert [row["status"] for row in saved["rows"]] == ["pass", "pass"]
    assert saved["device"] == torch.cuda.get_device_name()
    assert saved["phases"][0]["baseline_geomean_ns"] > 0


@pytest.mark.parametrize(
    ("venv", "expected"),
    [
        (None, "lacks torch"),
        ('echo "restarted with $2"', "restarted with --quick"),
        (f'exec "{sys.executable}" -I -S "$@"', "lacks torch"),
    ],
    ids=["absent", "working", "broken"],
)
def test_missing_imports_lead_to_the_venv(tmp_path, venv, expected):
    (tmp_path / "eval").mkdir()
    script = shutil.copy(SCRIPT, tmp_path / "eval")
    if venv:
        python = tmp_path / ".venv/bin/python"
        python.parent.mkdir(parents=True)
        python.write_text(f"#!/bin/sh\n{venv}\n")
        python.chmod(0o755)
    bare_python = [sys.executable, "-I", "-S"]
    done = subprocess.run([*bare_python, script, "--quick"], capture_output=True, text=True)
    assert expected in done.stdout + done.stderr and "Traceback" not in done.stderr
