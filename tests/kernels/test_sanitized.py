import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


def library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


@pytest.mark.skipif(torch.cuda.is_available(), reason="the emulator serves only without a GPU")
@pytest.mark.slow
def test_emulated_kernels_under_address_sanitizer():
    """The sanitizer has to be loaded before Python, so this runs the edge cases in a child."""
    environment = {
        **os.environ,
        "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=2",  # Deep traces slow every malloc.
    }
    names = "engines", "ladder", "folded", "lookahead"
    tests = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    folder = Path(__file__).parents[1] / "runtime" / "library"
    tests += [folder / "test_solves.py", folder / "test_infinite_diagonal.py"]
    tests += [folder / "float64" / "test_factor64.py", folder / "float64" / "test_solves64.py"]
    selection = "block_edges or misaligned or its_rung or own_place or every_size or edges_of"
    selection = f"({selection} or every_small_size or test_tiles) and not triton"
    command = [sys.executable, "-m", "pytest", "-qs", *tests, "-k", selection]
    child = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr[-4000:]
