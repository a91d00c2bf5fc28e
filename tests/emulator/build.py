"""Compiles the real CUDA sources for the CPU, with this folder's files in place of the PTX."""

import fcntl
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

import torch

EMULATOR = Path(__file__).parent
SOURCES = EMULATOR.parent.parent / "kernels_cu"
SANITIZERS = ["-fsanitize=address,alignment", "-fno-sanitize-recover=all"]
FLAGS = ["-std=c++17", "-fPIC", "-fno-strict-aliasing"]
FLAGS += ["-fvisibility=hidden", "-march=native"] if platform.machine() == "x86_64" else []
HEADERS = [Path(torch.__file__).parent / "include", sysconfig.get_path("include")]
PYTHON_FLAGS = ["-DTORCH_EXTENSION_NAME=emulated", *(f"-I{path}" for path in HEADERS)]


def build_emulated_kernels(base, switches=(), part="."):
    """The same Python module as nvcc's, for CPU tensors. `part` is the folder of its root files.

    It is built once under the temporary folder `base`, or once for all of xdist's workers.
    In a process that has loaded AddressSanitizer, it is built for that.
    """
    base = base.parent if base.name.startswith("popen-gw") else base
    checked = ["-O1", *SANITIZERS] if "libasan" in os.environ.get("LD_PRELOAD", "") else ["-O2"]
    sources = made_once(base, "sources", copy_sources)

    def compiled(*arguments):
        def compile_to(path):
            subprocess.run(["g++", *FLAGS, *arguments, "-o", path], cwd=sources, check=True)

        return made_once(base, arguments, compile_to)

    # The bindings take as long as the kernels, and most switches do not reach them.
    defines = [f"-D{switch}" for switch in switches]
    own = [define for define in defines if define == "-DCHOLKIT_LIBRARY"]
    jobs = [
        [*checked, *defines, "-include", "machine.h", "-x", "c++", f"{part}/api.cu"],
        [*checked, "machine.cpp"],
        [*own, *PYTHON_FLAGS, f"{part}/bindings.cpp"],
    ]
    with ThreadPoolExecutor() as threads:
        objects = list(threads.map(lambda job: compiled("-c", *job), jobs))
    library = compiled("-shared", *checked, *objects)
    # Pybind11 remembers a module by its whole name.
    loader = ExtensionFileLoader(f"{library.stem}.emulated", str(library))
    kernels = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
    loader.exec_module(kernels)
    return kernels


def copy_sources(folder):
    shutil.copytree(SOURCES, folder)
    shutil.copytree(EMULATOR, folder, dirs_exist_ok=True)


def made_once(base, recipe, make):
    """The path that `make` fills, for all processes that ask for this recipe."""
    path = base / f"emulator_{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            make(path)
    return path
