"""Builds, loads and, on a GPU, runs one small kernel. The last line printed is the outcome."""

import os
import re
import sys
import tempfile
import traceback
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from cholkit.build_commands import build_without_torch
from cholkit.build_spec import BuildSpec
from cholkit.toolchain import NO_NVCC, find_toolkit

CUDA = """
#include <cuda/std/type_traits>
__device__ int answer;
__global__ void set_answer() { answer = cuda::std::integral_constant<int, 42>::value; }

const char* run_kernel() {
  int seen = 0;
  set_answer<<<1, 1>>>();
  cudaError_t status = cudaGetLastError();
  if (!status) status = cudaMemcpyFromSymbol(&seen, answer, sizeof seen);
  return status ? cudaGetErrorString(status) : seen == 42 ? "" : "a wrong answer";
}
"""
CPP = """
#include <Python.h>
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
const char* run_kernel();
static PyObject* run(PyObject*, PyObject*) { return PyUnicode_FromString(run_kernel()); }
static PyMethodDef methods[] = {{"run", run, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "trial", nullptr, -1, methods};
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() { return PyModule_Create(&definition); }
"""


def _load_without_torch(spec: BuildSpec, folder: Path) -> ModuleType:
    if not (toolkit := find_toolkit(spec.capability)):
        raise OSError(NO_NVCC)
    found = spec_from_file_location(spec.name, build_without_torch(spec, toolkit, folder))
    assert found
    return module_from_spec(found)


def try_toolchain(capability: int, folder: Path) -> str:
    if find_spec("torch"):
        import torch

        from cholkit.loader import load_extension

        if torch.version.cuda:
            os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)  # A kept build would prove nothing.
            module = load_extension("trial", CPP, CUDA, capability=capability)
            if not torch.cuda.is_available():
                return "built and loaded a kernel through torch; there is no GPU to run it on"
            if cause := module.run():
                raise RuntimeError(f"the driver cannot run what this nvcc builds: {cause}")
            return "built, loaded and ran a kernel through torch"
    _load_without_torch(BuildSpec("trial", CPP, CUDA, capability=capability), folder)
    return "built and loaded a kernel; running one needs a CUDA build of torch"


def main() -> None:
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            print(try_toolchain(int(sys.argv[1]), Path(folder)))
    except Exception as error:
        traceback.print_exc()
        verdict = re.search(r".*(\berror ?:|#error|fatal|cannot find|not found).*", str(error))
        sys.exit(verdict[0] if verdict else str(error).partition("\n")[0][:200])


if __name__ == "__main__":
    main()
