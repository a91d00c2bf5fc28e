"""Compiles the real CUDA sources for the CPU, with this folder's files in place of the PTX."""

import importlib.util
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path

import torch

EMULATOR = Path(__file__).parent
SOURCES = EMULATOR.parent.parent / "kernels_cu"
SANITIZERS = ["-fsanitize=address,alignment", "-fno-sanitize-recover=all"]


def build_emulated_kernels(folder, sanitize, switches=()):
    """The same Python module as nvcc's, for CPU tensors."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    shutil.copytree(EMULATOR, folder, dirs_exist_ok=True)
    flags = ["-std=c++17", "-fPIC", "-fno-strict-aliasing", f"-DTORCH_EXTENSION_NAME={folder.name}"]
    flags += [f"-D{switch}" for switch in switches]
    flags += ["-fvisibility=hidden", "-march=native"] if platform.machine() == "x86_64" else []
    checked = ["-O1", *SANITIZERS] if sanitize else ["-O2"]
    headers = [Path(torch.__file__).parent / "include", sysconfig.get_path("include")]
    jobs = [
        [*checked, "-include", "machine.h", "-x", "c++", "api.cu", "-o", "api.o"],
        [*checked, "machine.cpp"],
        [*(f"-I{path}" for path in headers), "bindings.cpp"],
    ]
    compilers = [subprocess.Popen(["g++", "-c", *flags, *job], cwd=folder) for job in jobs]
    assert [compiler.wait() for compiler in compilers] == [0, 0, 0]
    objects = ["api.o", "machine.o", "bindings.o"]
    subprocess.run(
        ["g++", "-shared", *checked, *objects, "-o", "emulated.so"], cwd=folder, check=True
    )
    return load_emulated_kernels(folder)


def load_emulated_kernels(folder):
    spec = importlib.util.spec_from_file_location(folder.name, folder / "emulated.so")
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    return kernels
