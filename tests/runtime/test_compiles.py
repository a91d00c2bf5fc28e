"""The kernels compile for each card, within its limits. Neither compiler needs a GPU for that."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cholkit.card import card_of_capability
from runtime.modules import LIBRARY_MODULES, build_spec

ROOT = Path(__file__).parents[2]
NATIVE, OLDER = [90, 100], [80, 86, 89, 120]

needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc"
)


def check_cuda(text, flags, folder):
    """A launch asserts that its shared memory fits."""
    source = folder / "kernels.cu"
    source.write_text(text)
    # Torch 2.11 builds extensions as C++17, and later releases as C++20.
    standard = "-std=c++20" if "sm_100" in str(flags) else "-std=c++17"
    command = ["nvcc", standard, *flags, "-Werror=all-warnings", "-c", "-Xptxas=-v", source]
    compiler = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr
    assert "Performance Loss" not in compiler.stderr
    # The rare retry may spill. In a kernel, every acquiring fence makes a spill cost a trip to L2.
    frames = re.findall(r"for (\w+)\n +(\d+) bytes stack.* (\d+) bytes spill st", compiler.stderr)
    kernels = re.findall(r"Compiling entry function '(\w+)'", compiler.stderr)
    frames = [frame for frame in frames if frame[0] in kernels]
    assert len(frames) == len(kernels) > 0
    assert [name for name, _, spills in frames if int(spills)] == []
    # An index that the optimizer cannot resolve moves an array to the stack, with no spill.
    with_stack = [name for name, stack, _ in frames if int(stack)]
    assert [name for name in with_stack if not re.search("by_block|by_warp", name)] == []


@needs_nvcc
@pytest.mark.parametrize("capability", NATIVE)
def test_cuda(submission, capability, tmp_path):
    spec = submission.build_spec("main", card_of_capability(capability))
    check_cuda(spec.cuda_source, spec.nvcc_flags(), tmp_path)


@needs_nvcc
@pytest.mark.parametrize("capabilities", [[90], [100], [80], [86, 89, 120]], ids=str)
@pytest.mark.parametrize("part", LIBRARY_MODULES)
def test_the_librarys_cuda(part, capabilities, tmp_path):
    """Cards that share their PTX share a run of the compiler."""
    specs = [build_spec(part, card_of_capability(each)) for each in capabilities]
    flags = [flag for spec in specs for flag in spec.nvcc_flags()]
    check_cuda(specs[0].cuda_source, list(dict.fromkeys(flags)), tmp_path)


@pytest.mark.parametrize("capability", NATIVE + OLDER)
def test_triton(capability):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, Path(__file__).with_name("compile_triton.py"), str(capability)]
    compiler = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr
    kernels = [line.split() for line in compiler.stdout.splitlines()]
    assert len(kernels) == (7 if capability in NATIVE else 2)  # One for each launch.
    assert len({name for name, *_ in kernels}) == (4 if capability in NATIVE else 1)
    for name, shared_memory, stack in kernels:
        assert int(shared_memory) <= card_of_capability(capability).shared_memory
        assert int(stack) == 0 or name != "update_panel_tile"
