"""The kernels compile for each card, within its limits. Neither compiler needs a GPU for that."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from cholkit.card import card_of_capability
from runtime.library.loading import LIBRARY_MODULES
from runtime.modules import build_spec
from tests.compile_cache import made_once

ROOT = Path(__file__).parents[2]
NATIVE, OLDER = [90, 100], [80, 86, 89, 120]

pytestmark = pytest.mark.slow
needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc"
)


def printed_by(command, files, versions, environment=None):
    """What a compiler that succeeds prints, in a folder of these files. It is kept by content."""

    def run(path):
        for name, text in files.items():
            (path.parent / name).parent.mkdir(exist_ok=True)
            (path.parent / name).write_text(text, "utf-8")
        with path.open("w") as log:
            ended = subprocess.run(
                command, stdout=log, stderr=log, cwd=path.parent, env=environment
            )
        assert ended.returncode == 0, path.read_text()

    return made_once((command, files, versions), run).read_text()


def check_cuda(text, flags):
    """A launch asserts that its shared memory fits. A text that includes files has their digest."""
    # Torch 2.11 builds extensions as C++17, and later releases as C++20.
    standard = "-std=c++20" if "sm_100" in str(flags) else "-std=c++17"
    nvcc = ["nvcc", standard, *flags, "-Werror=all-warnings", "-c", "-Xptxas=-v", "kernels.cu"]
    versions = [subprocess.check_output([each, "--version"]) for each in ("nvcc", "g++")]
    log = printed_by(nvcc, {"kernels.cu": text}, versions)
    assert "Performance Loss" not in log
    # The rare retry may spill. In a kernel, every acquiring fence makes a spill cost a trip to L2.
    frames = re.findall(r"for (\w+)\n +(\d+) bytes stack.* (\d+) bytes spill st", log)
    kernels = re.findall(r"Compiling entry function '(\w+)'", log)
    frames = [frame for frame in frames if frame[0] in kernels]
    assert len(frames) == len(kernels) > 0
    assert [name for name, _, spills in frames if int(spills)] == []
    # An index that the optimizer cannot resolve moves an array to the stack, with no spill.
    with_stack = [name for name, stack, _ in frames if int(stack)]
    assert [name for name in with_stack if not re.search("by_block|by_warp", name)] == []


@needs_nvcc
@pytest.mark.parametrize("capability", NATIVE)
def test_cuda(submission, capability):
    spec = submission.build_spec("main", card_of_capability(capability))
    check_cuda(spec.cuda_source, spec.nvcc_flags())


@needs_nvcc
def test_the_traced_cuda():
    """Spills would lengthen the very phases that it measures."""
    spec = build_spec("main", card_of_capability(90), "CHOLKIT_TRACE")
    check_cuda(spec.cuda_source, spec.nvcc_flags())


@needs_nvcc
@pytest.mark.parametrize("capabilities", [[90], [100], [80], [86, 89, 120]], ids=str)
@pytest.mark.parametrize("part", LIBRARY_MODULES)
def test_the_librarys_cuda(part, capabilities):
    """Cards that share their PTX share a run of the compiler."""
    specs = [build_spec(part, card_of_capability(each)) for each in capabilities]
    flags = [flag for spec in specs for flag in spec.nvcc_flags()]
    check_cuda(specs[0].cuda_source, list(dict.fromkeys(flags)))


def compile_triton(target):
    """Each launch's kernel, with its shared memory and its stack."""
    paths = [ROOT / "submission.py", ROOT / "task.py", *sorted(ROOT.glob("kernels_triton/*.py"))]
    files = {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in paths}
    files["compile_triton.py"] = Path(__file__).with_name("compile_triton.py").read_text()
    environment = {**os.environ, "TRITON_INTERPRET": "0"}
    command = [sys.executable, "compile_triton.py", str(target)]
    log = printed_by(command, files, version("triton"), environment)
    return re.findall(r"^compiled (\w+) (\d+) (\d+)$", log, re.MULTILINE)


def test_the_triton_engine_on_rocm():
    kernels = compile_triton("gfx942")
    names = {name for name, *_ in kernels}
    assert names == {"_start_panel", "_factor_corner", "_solve_below_corner"}
    assert max(int(shared_memory) for _, shared_memory, _ in kernels) <= 64 * 1024


@pytest.mark.parametrize("capability", NATIVE + OLDER)
def test_triton(capability):
    kernels = compile_triton(capability)
    assert len(kernels) == (17 if capability in NATIVE else 2)  # One for each launch.
    assert len({name for name, *_ in kernels}) == (4 if capability in NATIVE else 1)
    for name, shared_memory, stack in kernels:
        assert int(shared_memory) <= card_of_capability(capability).shared_memory
        assert int(stack) == 0 or name != "update_panel_tile"
