"""Compiling, linking and importing CUDA extensions."""

import pytest
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.toolchain import find_toolkit
from tests.check.findings import kernels, needs_nvcc, said

pytestmark = [needs_nvcc, pytest.mark.slow]

KERNELS = """
#include <cstdint>
template <int N> __global__ void tile(float* x) {
  __shared__ float s[N];
  s[threadIdx.x] = x[0];
  __syncthreads();
  x[1] = s[threadIdx.x ^ 1];
}
__global__ void __maxnreg__(24) tight(volatile float* x) {
  float v[64];
  for (int i = 0; i < 64; ++i) v[i] = x[i];
  for (int i = 0; i < 64; ++i) x[i] = v[63 - i];
}
static_assert(__CUDA_ARCH_LIST__ == 900);
void launch(int64_t address) { tile<64><<<1, 64>>>(reinterpret_cast<float*>(address)); }
"""
# Python's own interface compiles many times faster than pybind11's.
MODULE = """
#include <Python.h>
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "m"};
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "TILE", 64);
  return module;
}
"""
STRINGS = f'''
import torch
from torch.utils.cpp_extension import load_inline

MODULE = """{MODULE}"""
BROKEN = """
__global__ void broken() {{
  nonsense;
}}
"""
UNUSED = "__global__ void unused() {{}}"


def build(name, cpp=MODULE, cuda=None, **options):
    return load_inline(name, cpp, cuda, no_implicit_headers=True, **options)


assert build("sound").TILE == 64
build("syntax", cuda=BROKEN)
build("card", cuda="int a;", extra_cuda_cflags=["-gencode", "arch=compute_100a,code=sm_100a"])
build("older", cuda="int a;", extra_cuda_cflags=["-arch=sm_80"])
build("types", MODULE + "void f(int); void f(int64_t) {{}} void g() {{ f(1); }}")
build("empty", "int a;")
build("operators", "int a;", is_python_module=False)
build("driver", MODULE + 'extern "C" int cuInit(int); int g() {{ return cuInit(0); }}')
build("vendor", extra_ldflags=["-lonly_on_the_server"])
build("header", "#include <only_on_the_server.h>")


def custom_kernel(data):
    return build("lazy").run(data)
'''


@pytest.fixture(scope="module")
def strings(new_entry):
    entry = new_entry()
    entry.write({"entry.py": STRINGS})
    return entry.check("upload")


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("sound", "passed", "links and imports"),
        ("syntax", "failed", 'error: identifier "nonsense" is undefined'),
        ("card", "failed", "its flags name sm_100a, and H100 is sm_90"),
        ("older", "unchecked", "its flags make no code for H100"),
        ("types", "failed", "Nothing defines\n  f(int)"),
        ("empty", "failed", "has no module to import"),
        ("operators", "passed", "links and loads"),
        ("driver", "unchecked", "cuInit"),
        ("vendor", "unchecked", "no library for -lonly_on_the_server"),
        ("header", "unchecked", "no only_on_the_server.h"),
        ("lazy", "passed", "links and imports"),
    ],
)
def test_what_the_file_hands_to_load_inline(strings, name, status, words):
    first, *others = said(strings, f"extension {name}")
    assert first.startswith(status) and words in first
    assert not any("compiles for" in other for other in others)


def test_an_error_in_a_string_names_the_files_line(strings):
    assert "compile:\nsubmission.py:" in said(strings, "extension syntax")[0]


def test_a_function_that_the_module_lacks_fails(strings):
    assert "fails with n: 64" in strings.failure and "lazy has no `run`" in strings.failure


def test_only_the_text_that_was_never_built_is_unchecked(strings):
    (line,) = said(strings, "CUDA text")
    assert "did not reach load_inline" in line


def test_a_build_that_no_call_reaches_is_still_checked(entry):
    code = """
        from torch.utils.cpp_extension import load_inline

        def custom_kernel(data):
            if data.sum() > 0:
                load_inline("late", "int a;", no_implicit_headers=True)
        """
    entry.write({"entry.py": code})
    assert entry.check().failure.startswith("the extension late has no module to import")


def test_the_loader_binds_functions_and_each_kernel_is_listed(entry):
    code = """
        import triton
        from cholkit.loader import load_extension
        from embedded import EXTENSIONS

        module = load_extension(**EXTENSIONS["main"])

        @triton.jit
        def after(x):
            pass

        def custom_kernel(data):
            module.launch(data.data_ptr())
            after[(1,)](data)
            after[(1,)](module.launch(0))
        """
    entry.configure('cuda = { source = "k.cu", functions = ["launch"] }')
    entry.write({"entry.py": code, "k.cu": KERNELS})
    report = entry.check()
    assert {finding.status for finding in report.findings} == {"passed"}
    assert said(report, "k.cu") == [
        "passed: k.cu compiles for H100",
        "passed: k.cu links and imports",
    ]
    assert kernels(report, "after")
    tight, tile = kernels(report, "k.cu").values()
    assert (tile.name, tile.shared_memory, tile.spill_stores) == ("tile<64>", 256, 0)
    assert tight.registers == 24 and min(tight.spill_stores, tight.spill_loads) > 0


def test_operators_that_call_into_torchs_cuda_load_with_any_build_of_torch(entry):
    bindings = """
        #include <c10/cuda/CUDAException.h>
        #include <torch/library.h>
        void launch();
        void run() { launch(); C10_CUDA_KERNEL_LAUNCH_CHECK(); }
        TORCH_LIBRARY(checked, m) { m.def("run", run); }
        """
    code = """
        from cholkit.loader import load_extension
        from embedded import EXTENSIONS

        custom_kernel = load_extension(**EXTENSIONS["main"]).checked.run
        """
    entry.configure('cuda = { source = "k.cu", bindings = "b.cpp" }')
    entry.write({"entry.py": code, "k.cu": "void launch() {}", "b.cpp": bindings})
    report = entry.check()
    assert said(report, "k.cu")[-1] == "passed: k.cu links and loads"
    assert said(report, "submission.py") == ["passed: submission.py imports"]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("more.cuh.j2", "{% for n in [1] %}__global__ void k( { nonsense{% endfor %}", ""),
        ("more.cuh.j2", '__global__ void k() { asm volatile("nonsense;"); }', ""),
        ("more.cuh.j2", "#include <gone.h>", ""),
        ("more.cuh.j2", "nonsense;", "cuda.load_inline = true"),
        ("bindings.cpp", "nonsense", ""),
    ],
    ids=["syntax", "assembly", "header", "unmarked", "bindings"],
)
def test_an_error_names_the_source_and_nothing_is_written(entry, monkeypatch, name, text, options):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(entry.cache))
    entry.configure(f'cuda.source = "k.cu"\ncuda.bindings = "bindings.cpp"\n{options}')
    entry.write(
        {"k.cu": '#include "more.cuh"\n', "more.cuh.j2": "int a;", "bindings.cpp": "int d;"}
    )
    entry.write({name: f"int b;\nint c;\n{text}\n"})
    result = CliRunner().invoke(main, ["build", str(entry.root), "--compile"])
    assert result.exit_code == 1 and f"\n{name}:3:" in result.stderr
    assert not (entry.root / "submission.py").exists()


def test_only_a_changed_source_or_header_is_compiled_again(entry, monkeypatch, tmp_path):
    calls, header = tmp_path / "calls", tmp_path / "server.h"
    (tmp_path / "c++").write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\nexec c++ "$@"\n')
    (tmp_path / "c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    entry.configure('cuda = { source = "k.cu", bindings = "b.cpp" }')
    entry.write({"k.cu": "int k;", "b.cpp": f'#include "{header}"'})
    header.write_text("int a;")
    first = entry.check()
    assert entry.check() == first and not first.failure
    assert calls.read_text().count("main.cpp") == 1
    header.write_text("nonsense")
    assert "server.h:1" in entry.check().failure


def test_a_missing_nvcc_fails_a_build_but_not_an_upload(entry, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert find_toolkit() is None
    entry.configure('cuda.source = "k.cu"')
    entry.write({"k.cu": "int k;"})
    assert "nvcc was not found" in entry.check("build").failure
    assert said(entry.check("upload"), "k.cu")[0].startswith("unchecked: k.cu is not checked: nvcc")
