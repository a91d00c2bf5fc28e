"""Compiles the real CUDA sources for the CPU, with this folder's files in place of the PTX."""

import fcntl
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path

import torch

EMULATOR = Path(__file__).parent
SOURCES = EMULATOR.parent.parent / "kernels_cu"
SANITIZERS = ["-fsanitize=address,alignment", "-fno-sanitize-recover=all"]


def build_emulated_kernels(base, switches=(), part="."):
    """The same Python module as nvcc's, for CPU tensors. `part` is the folder of its root files.

    It is built once under the temporary folder `base`, or once for all of xdist's workers.
    In a process that has loaded AddressSanitizer, it is built for that.
    """
    sanitize = "libasan" in os.environ.get("LD_PRELOAD", "")
    name = "emulator_" + hashlib.sha256(repr((sanitize, switches, part)).encode()).hexdigest()[:8]
    folder = (base.parent if base.name.startswith("popen-gw") else base) / name
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "emulated.so").exists():
            compile_into(folder, sanitize, switches, part)
    return load_emulated_kernels(folder)


def compile_into(folder, sanitize, switches, part):
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    shutil.copytree(EMULATOR, folder, dirs_exist_ok=True)
    flags = ["-std=c++17", "-fPIC", "-fno-strict-aliasing", f"-DTORCH_EXTENSION_NAME={folder.name}"]
    flags += [f"-D{switch}" for switch in switches]
    flags += ["-fvisibility=hidden", "-march=native"] if platform.machine() == "x86_64" else []
    checked = ["-O1", *SANITIZERS] if sanitize else ["-O2"]
    headers = [Path(torch.__file__).parent / "include", sysconfig.get_path("include")]
    jobs = [
        [*checked, "-include", "machine.h", "-x", "c++", f"{part}/api.cu", "-o", "api.o"],
        [*checked, "machine.cpp"],
        [*(f"-I{path}" for path in headers), f"{part}/bindings.cpp"],
    ]
    compilers = [subprocess.Popen(["g++", "-c", *flags, *job], cwd=folder) for job in jobs]
    assert [compiler.wait() for compiler in compilers] == [0, 0, 0]
    objects = ["api.o", "machine.o", "bindings.o"]
    subprocess.run(
        ["g++", "-shared", *checked, *objects, "-o", "emulated.so"], cwd=folder, check=True
    )


def load_emulated_kernels(folder):
    spec = importlib.util.spec_from_file_location(folder.name, folder / "emulated.so")
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    return kernels
