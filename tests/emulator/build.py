"""Compiles the real CUDA sources for the CPU, with this folder's files in place of the PTX."""

import functools
import importlib.util
import os
import platform
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

from tests.compile_cache import made_once, with_headers

EMULATOR = Path(__file__).parent
SOURCES = EMULATOR.parent.parent / "kernels_cu"
SANITIZERS = ["-fsanitize=address,alignment", "-fno-sanitize-recover=all"]
FLAGS = ["-std=c++17", "-fPIC", "-fno-strict-aliasing", "-Wno-psabi"]
FLAGS += ["-fvisibility=hidden", "-march=native"] if platform.machine() == "x86_64" else []
PYTHON_FLAGS = ["-DTORCH_EXTENSION_NAME=emulated", f"-I{sysconfig.get_path('include')}"]


def build_emulated_kernels(switches=(), part="."):
    """The same Python module as nvcc's, for CPU tensors. `part` is the folder of its root files.

    In a process that has loaded AddressSanitizer, it is built for that.
    """
    checked = ["-O1", *SANITIZERS] if "libasan" in os.environ.get("LD_PRELOAD", "") else ["-O2"]
    root, bindings = f"{part}/api.cu", f"{part}/bindings.cpp"
    defines = [f"-D{switch}" for switch in switches]
    jobs = [
        ([root, "machine.h"], [*checked, *defines, "-include", "machine.h", "-x", "c++", root]),
        (["machine.cpp"], [*checked, "machine.cpp"]),
        ([bindings], [*PYTHON_FLAGS, bindings]),
    ]
    with ThreadPoolExecutor() as threads:
        objects = list(threads.map(lambda job: compiled(job[0], ["-c", *job[1]]), jobs))
    library = compiled([], ["-shared", *checked, *map(str, objects)])
    loader = ExtensionFileLoader("emulated", str(library))
    kernels = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
    loader.exec_module(kernels)
    return kernels


def compiled(roots, arguments):
    texts = with_headers(roots, EMULATOR, SOURCES)

    def compile_to(path):
        for name, text in texts.items():
            (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (path.parent / name).write_text(text, "utf-8")
        subprocess.run(["g++", *FLAGS, *arguments, "-o", path], cwd=path.parent, check=True)

    return made_once((compiler(), FLAGS, arguments, texts), compile_to)


@functools.cache
def compiler():
    """Its predefined macros, which name its version and this processor's instructions."""
    return sorted(
        subprocess.check_output(["g++", *FLAGS, "-dM", "-E", "-xc++", os.devnull]).splitlines()
    )
