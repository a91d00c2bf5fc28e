"""EXTENSIONS, the loader that the bundler supplies, and `cholkit build --compile`."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import torch
from torch.utils import cpp_extension

needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc"
)

OPTIONS = """
include_dirs = ["/opt/cutlass/include"]
defines = { WIDTH = 1, SHARED = 7 }
flags = ["-O3"]

[cuda.extensions.scan]
source = "cu/scan.cu"
defines = { WIDTH = 2 }
flags = ['-DTEXT="a b"']
link_flags = ["-lcublas"]

[routes]"""
LOADING = """
from app.embedded import EXTENSIONS
from cholkit.loader import load_extension

def custom_kernel(name):
    return load_extension(**EXTENSIONS[name])
"""
KERNELS = """
template <int N> __global__ void tile(float* x) {
  __shared__ float s[N];
  s[threadIdx.x] = x[0];
  __syncthreads();
  x[1] = s[threadIdx.x ^ 1];
}
template __global__ void tile<64>(float*);
__global__ void __maxnreg__(24) tight(volatile float* x) {
  float v[64];
  for (int i = 0; i < 64; ++i) v[i] = x[i];
  for (int i = 0; i < 64; ++i) x[i] = v[63 - i];
}
static_assert(__CUDA_ARCH_LIST__ == 1000);
"""


@pytest.fixture
def builds(project, monkeypatch, tmp_path):
    """Loads an extension of a project with two. A stand-in says what torch was asked to build."""
    project.replace("submission.toml", "[routes]", OPTIONS)
    project.write({"app/entry.py": LOADING, "cu/scan.cu": "int scan;\n"})
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(tmp_path))
    monkeypatch.setattr(cpp_extension, "load_inline", lambda _, *texts, **more: (*texts, more))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return project.run()["custom_kernel"]


def test_each_extension_has_its_sources_and_adds_to_the_shared_options(builds):
    shared, target = ["-I/opt/cutlass/include", "-O3"], "-gencode=arch=compute_100a,code=sm_100a"
    cpp, cuda, options = builds("main")
    assert "#define WIDTH 1\n" in cpp and "return 42" in cuda
    assert (options["extra_cuda_cflags"], options["extra_ldflags"]) == ([*shared, target], [])

    cpp, cuda, options = builds("scan")
    code = [line for line in cuda.splitlines() if line and not line.startswith("#line")]
    assert (cpp, code) == ("", ["#define WIDTH 2", "#define SHARED 7", "int scan;"])
    assert options["extra_cuda_cflags"] == [*shared, '-DTEXT="a b"', target]
    assert options["extra_ldflags"] == ["-lcublas"]


def test_a_banned_flag_is_traced_to_the_manifest(project):
    project.replace(
        "submission.toml", "[routes]", 'flags = ["--default-stream=per-thread"]\n[routes]'
    )
    project.write({"app/entry.py": "from app.embedded import EXTENSIONS as custom_kernel\n"})
    assert project.refusal().startswith("submission.toml (cuda.flags): `stream`: ")


def test_a_gpu_that_is_present_is_the_target(builds, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 9))
    assert builds("main")[2]["extra_cuda_cflags"][-1] == "-gencode=arch=compute_89,code=sm_89"


def test_the_bundle_needs_no_cholkit_and_the_sources_need_no_bundler(project):
    project.write({"app/entry.py": LOADING})
    assert not re.search(r"(from|import) cholkit", project.build())
    absent = "['black', 'jinja2', 'kernelguard', 'libcst', 'pydantic']"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import cholkit.loader"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_nvcc
def test_compiling_lists_each_kernels_resources(project, cholkit):
    project.write({"cu/api.cu": KERNELS})
    result = cholkit("build", project.root, "--compile")
    assert result.exit_code == 0, result.output
    title, _, *rows, written = result.stdout.splitlines()
    kernels = {row.split()[-1]: [int(cell) for cell in row.split()[:-1]] for row in rows}
    assert title == "api.cu compiles for B200" and written.startswith("wrote")
    assert kernels["tile<64>"][1:] == [256, 0, 0]
    assert kernels["tight"][:2] == [24, 0] and min(kernels["tight"][2:]) > 0


@needs_nvcc
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cu/more.cuh.j2", "{% for n in [1] %}__global__ void k( { nonsense{% endfor %}"),
        ("cu/more.cuh.j2", '__global__ void k() { asm volatile("nonsense;"); }'),
        ("cu/more.cuh.j2", "#include <gone.h>"),
        ("cu/bindings.cpp", "nonsense"),
    ],
    ids=["syntax", "assembly", "header", "bindings"],
)
def test_a_compilers_error_names_the_source_and_nothing_is_written(project, cholkit, name, text):
    project.write({"cu/api.cu": '#include "more.cuh"\n', "cu/more.cuh.j2": "int a;"})
    project.write({name: f"int b;\nint c;\n{text}\n"})
    result = cholkit("build", project.root, "--compile")
    assert result.exit_code == 1 and f"\n{name}:3:" in result.stderr
    assert not (project.root / "submission.py").exists()


def test_what_this_machine_cannot_compile_is_an_error(project, cholkit, monkeypatch, tmp_path):
    assert "known cards" in cholkit("build", project.root, "--compile", "--gpu", "MI300").stderr
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    result = cholkit("build", project.root, "--compile")
    assert result.exit_code == 1 and "install the CUDA toolkit" in result.stderr
