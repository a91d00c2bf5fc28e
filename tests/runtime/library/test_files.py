"""What each build of this project holds, and that it runs far from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
pytestmark = pytest.mark.slow

ADAPTER = "custom_kernel = lambda data: cholesky_ex(data).L\n"


def run_python(*arguments, cwd, **variables):
    environment = {**os.environ, "PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": "", **variables}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("engine", [None, "triton"])
def test_the_library_stands_alone_and_compiles_nothing_at_import(build, engine):
    path = build("library", engine)
    script = f"""if True:
        import torch
        from torch.utils import cpp_extension

        # A CUDA build of torch without a card, where any build would raise.
        torch.version.cuda, cpp_extension.CUDA_HOME, cpp_extension.load_inline = "13.0", "x", None
        from {path.stem} import *

        print(cholesky(4 * torch.eye(2)).tolist(), cholesky_ex(torch.ones(3, 3)).info.item())"""
    printed = run_python("-c", script, cwd=path.parent, TRITON_INTERPRET="1")
    assert printed == "[[2.0, 0.0], [0.0, 2.0]] 2\n"
    assert not re.search("POPCORN|from task|CUDAGraph", path.read_text())


@pytest.mark.parametrize("name", ["cholkit.linalg", "library_None"])
def test_the_import_asks_cuda_nothing(build, name):
    """Or forked children would fail, and a later CUDA_VISIBLE_DEVICES would be ignored."""
    script = f"""if True:
        import os, sys, torch

        torch.version.cuda, environment = "13.0", dict(os.environ)
        torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = None
        import {name} as library

        library.install()
        print(os.environ == environment, "torch.utils.cpp_extension" in sys.modules)"""
    options = {"cwd": build("library").parent, "PYTHONPATH": str(ROOT / "src")}
    assert run_python("-c", script, **options) == "True False\n"


def test_the_package_needs_neither_triton_nor_linux(tmp_path):
    script = """if True:
        import sys, torch

        sys.modules.update(triton=None, fcntl=None)
        from cholkit import linalg

        linalg.install()
        print(linalg.cholesky(4 * torch.eye(1)).item(), linalg.explain(torch.eye(1)).engine)"""
    options = {"TRITON_INTERPRET": "", "PYTHONPATH": str(ROOT / "src")}
    assert run_python("-c", script, cwd=tmp_path, **options) == "2.0 torch\n"


def without_cuda(path):
    assert not re.search("CUDA_SOURCE|__global__|load_inline|cpp_extension", path.read_text())
    return path


def test_a_triton_library_uses_triton_only_where_that_was_seen_to_win(build):
    path = without_cuda(build("library", "triton"))
    script = f"""if True:
        import {path.stem} as built

        built.card_of = built.card_of_capability
        for card, batch in [(90, 2), (90, 1), (86, 2)]:
            layout = built.torch.float32, (batch, 4096, 4096), (2**24, 4096, 1)
            print(built.factor_plan(card, *layout, False, True).engine)"""
    printed = run_python("-Werror::RuntimeWarning", "-c", script, cwd=path.parent)
    assert printed.split() == ["triton", "torch", "torch"]


def test_a_triton_file_serves_a_cuda_route(build):
    path = without_cuda(build(None, "triton"))
    script = f"""if True:
        import torch
        import {path.stem} as built

        built.card_of = lambda device: built.card_of_capability(90)
        print(built.custom_kernel(torch.full((1, 1, 1), 9.0)).item())"""
    options = {"TRITON_INTERPRET": "1", "PYTHONPATH": str(ROOT)}
    assert (
        run_python("-Werror::RuntimeWarning", "-c", script, cwd=path.parent, **options) == "3.0\n"
    )


def test_the_accurate_file_has_no_fast_rung_and_still_lifts(build):
    path = build("accurate")
    script = f"""if True:
        import torch
        import {path.stem} as built

        built.card_of = lambda device: built.card_of_capability(90)
        shapes = (16, 512), (640, 512), (1, 16384)
        print([built.DISPATCHER.route(0, *shape)[1]["fast"] for shape in shapes])
        print(built.custom_kernel(torch.ones(3, 3)).isfinite().all().item())"""
    options = {"TRITON_INTERPRET": "1", "PYTHONPATH": str(ROOT)}
    assert run_python("-c", script, cwd=path.parent, **options) == "[0, 0, 0]\nTrue\n"
    assert path.read_text().startswith("#!POPCORN leaderboard cholesky")


def test_the_evaluator_grades_the_library_through_the_documented_line(build, tmp_path):
    assert ADAPTER.strip() in (ROOT / "docs" / "library.md").read_text()
    graded = tmp_path / "graded.py"
    graded.write_text(build("library").read_text() + ADAPTER)
    arguments = ["--submission", graded, "--shape", "2x16"]
    assert re.search(r"2x16.*pass", run_python(ROOT / "eval" / "run.py", *arguments, cwd=tmp_path))
