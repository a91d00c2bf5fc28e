"""The bundled kernels compile for both cards. Neither compiler needs a GPU for that."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_MEMORY_LIMIT = 232448

pytestmark = pytest.mark.parametrize("capability", [90, 100])


needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc"
)


def check_cuda(submission, text, capability, folder):
    source = folder / "kernels.cu"
    source.write_text(text)
    # Torch 2.11 builds extensions as C++17, and later releases as C++20.
    standard = "-std=c++17" if capability == 90 else "-std=c++20"
    command = ["nvcc", standard, *submission.nvcc_flags(capability), "-Werror=all-warnings", "-c"]
    command += ["-Xptxas=-v", source]
    compiler = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr
    assert "Performance Loss" not in compiler.stderr
    # The rare retry may spill. In a kernel, every acquiring fence makes a spill cost a trip to L2.
    spills = dict(re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores", compiler.stderr))
    kernels = re.findall(r"Compiling entry function '(\w+)'", compiler.stderr)
    assert max(int(spills[name]) for name in kernels) == 0, spills
    # An index that the optimizer cannot resolve moves an array to the stack, with no spill.
    stacks = dict(re.findall(r"properties for (\w+)\n +(\d+) bytes stack", compiler.stderr))
    without_retry = [name for name in kernels if not re.search("by_block|by_warp", name)]
    assert max(int(stacks[name]) for name in without_retry) == 0, stacks


@needs_nvcc
def test_cuda(submission, capability, tmp_path):
    check_cuda(submission, submission.CUDA_SOURCE, capability, tmp_path)


@needs_nvcc
def test_the_librarys_cuda(submission, capability, tmp_path):
    """Its own kernels, and its build of the tile kernel."""
    root = Path(submission.__file__).parent / "kernels_cu"
    includes = (
        f'#include "{root / name}"\n' for name in ("library/api.cu", "potrf/tile/kernel.cuh")
    )
    text = "#define CHOLKIT_TOP_RUNG kAccurate\n" + "".join(includes)
    check_cuda(submission, text, capability, tmp_path)


@needs_nvcc
def test_the_solves_cuda(submission, capability, tmp_path):
    source = Path(submission.__file__).parent / "kernels_cu" / "solves" / "api.cu"
    check_cuda(submission, f'#include "{source}"\n', capability, tmp_path)


def test_triton(submission, capability):
    root = Path(submission.__file__).parent
    environment = {**os.environ, "TRITON_INTERPRET": "0", "PYTHONPATH": str(root)}
    command = [sys.executable, Path(__file__).with_name("compile_triton.py"), str(capability)]
    compiler = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr
    shared_memory = [int(line) for line in compiler.stdout.split()]
    assert len(shared_memory) == 6
    assert max(shared_memory) <= SHARED_MEMORY_LIMIT
