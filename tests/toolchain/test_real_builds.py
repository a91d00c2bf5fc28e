"""Torch's own `load_inline`, with real compilers. Nothing here needs a GPU."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cholkit.doctor.trial import CPP, CUDA
from cholkit.loader import load_extension

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def cuda_torch(tmp_path, monkeypatch):
    """A CPU build lacks two libraries that `load_inline` names and these sources never use."""
    if torch.version.cuda is None:
        from torch.utils import cpp_extension  # noqa: F401  (It must see the truth.)

        for name in ("c10_cuda", "torch_cuda"):
            (tmp_path / f"lib{name}.so").write_text("/* An empty linker script. */")
        monkeypatch.setenv("LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setattr(torch.version, "cuda", "13.0")


def test_pypis_nvcc_and_ninja_build_link_and_load_with_only_gcc_on_path(tmp_path, monkeypatch):
    site = Path(importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file(""))
    (tools := tmp_path / "bin").mkdir()
    for name in ("as", "c++", "g++", "gcc", "ld"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("cholkit.toolchain.DEFAULT_CUDA_HOME", str(tmp_path))
    for name in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    module = load_extension("trial", CPP, CUDA, capability=90)
    assert (module.run() == "") == torch.cuda.is_available()
    assert os.environ["PATH"] == str(tools)
    # A new process finds the CUDA runtime too, with no torch to load it first.
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", script, module.__file__], env={})
    assert os.fsencode(site.resolve() / "nvidia") in maps


def test_a_compile_error_is_quoted_and_not_waited_for_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    for cause in ("undeclared", "(?s)undeclared.*an earlier compile"):
        with pytest.raises(RuntimeError, match=cause):
            load_extension("broken", "int n = undeclared;", "")


# These keep their builds in the usual cache, since each takes long.


def test_functions_are_bound_from_both_texts():
    cuda = "using Count = long; __global__ void kernel() {} Count twice(Count n) { return 2 * n; }"
    cpp = "int one() { return 1; }"
    module = load_extension("both", cpp, cuda, functions=["one", "twice"], capability=90)
    assert (module.one(), module.twice(21)) == (1, 42)


def test_a_function_of_tensors_is_written_once():
    cuda = """torch::Tensor twice(torch::Tensor x) {
      TORCH_CHECK_VALUE(x.dim() == 1, "not a vector");
      return x * 2;
    }"""
    module = load_extension("tensors", "", cuda, functions=["twice"], capability=90)
    assert module.twice(torch.ones(2)).tolist() == [2, 2]
    with pytest.raises(ValueError, match="not a vector"):
        module.twice(torch.ones(2, 2))


def test_torch_library_needs_no_module():
    cpp = """#include <torch/library.h>
    TORCH_LIBRARY(cholkit_test, m) { m.def("next", [](int64_t n) { return n + 1; }); }"""
    assert [load_extension("operators", cpp, "").cholkit_test.next(n) for n in (1, 2)] == [2, 3]


def test_importing_the_library_leaves_cuda_alone():
    script = """if True:
        import sys, torch
        def refuse(): raise AssertionError("CUDA was asked")
        torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = refuse
        import cholkit.linalg, cholkit.loader
        assert "torch.utils.cpp_extension" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_without_triton_fcntl_or_linux_the_library_imports_and_torch_serves(platform):
    script = f"""if True:
        import sys, torch
        sys.modules.update(fcntl=None, triton=None)
        sys.platform = {platform!r}
        import cholkit.linalg
        print(cholkit.linalg.cholesky(4 * torch.eye(1)).item())"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"2.0\n"
