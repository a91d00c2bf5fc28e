"""Finds nvcc and ninja, whether they are the system's or came from PyPI."""

import functools
import glob
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from cholkit.card import ARCHITECTURES

DEFAULT_CUDA_HOME = "/usr/local/cuda"
NO_NVCC = "nvcc was not found; install cholkit's extra `linalg` or `eval`, or set CUDA_HOME"


class Toolkit(NamedTuple):
    home: Path
    version: str  # What `nvcc --version` prints.

    @property
    def nvcc(self) -> Path:
        return self.home / "bin" / "nvcc"

    @property
    def release(self) -> tuple[int, ...]:
        return cuda_release(self.version.partition("release")[2])

    @property
    def libraries(self) -> Path:
        return self.home / ("lib64" if (self.home / "lib64").is_dir() else "lib")

    def link_missing_names(self, folder: Path) -> bool:
        """PyPI's wheels have libcudart.so.13, but not the libcudart.so that `-lcudart` needs."""
        named = {path.name.partition(".")[0]: path for path in self.libraries.glob("libcu*.so.*")}
        missing = [name for name in named if not (self.libraries / f"{name}.so").exists()]
        for name in missing:
            (folder / f"{name}.so").symlink_to(named[name])
        return bool(missing)


def cuda_release(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def least_nvcc(capability: int | None) -> str:
    return ARCHITECTURES.get(capability or 0, ARCHITECTURES[80]).least_nvcc


def find_toolkit(capability: int | None = None, torch_cuda: str | None = None) -> Toolkit | None:
    """The one that CUDA_HOME names, or else the system's, unless the one from PyPI suits better.

    A toolkit suits if it knows the card, and its major release is no later than `torch_cuda`,
    which is all that the driver is known to support.
    """
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return _toolkit_at(Path(home, "bin", "nvcc"))
    patterns = [os.path.join(glob.escape(entry), "nvidia/cu*/bin/nvcc") for entry in sys.path]
    from_pypi = [nvcc for pattern in patterns for nvcc in sorted(glob.glob(pattern), reverse=True)]
    places = [shutil.which("nvcc"), f"{DEFAULT_CUDA_HOME}/bin/nvcc", *from_pypi]
    toolkits = [_toolkit_at(Path(nvcc)) for nvcc in places if nvcc]

    def drawbacks(toolkit: Toolkit) -> tuple[bool, bool]:
        is_too_new = torch_cuda is not None and toolkit.release[:1] > cuda_release(torch_cuda)[:1]
        return toolkit.release < cuda_release(least_nvcc(capability)), is_too_new

    return min(filter(None, toolkits), key=drawbacks, default=None)


def _toolkit_at(nvcc: Path) -> Toolkit | None:
    run = functools.partial(
        subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    try:
        version = run([nvcc, "--version"], check=True, timeout=60).stdout
        home = nvcc.absolute().parents[1]
        if not (home / "include" / "cuda_runtime.h").exists():
            # This is a link or a script. A dry run names the folder of the real compiler.
            steps = run([nvcc.resolve(), "--dryrun", "-E", "-x", "cu", os.devnull], timeout=60)
            if here := re.search(r"_HERE_=(.+)", steps.stderr):
                home = Path(here[1]).parent
    except (OSError, subprocess.SubprocessError):
        return None
    return Toolkit(home, version)


def find_ninja() -> str | None:
    """A virtual environment's programs are on PATH only while it is activated."""
    if on_path := shutil.which("ninja"):
        return on_path
    packages = importlib.metadata.distributions(name="ninja")
    files = [file for package in packages for file in package.files or () if file.name == "ninja"]
    return next(filter(None, (shutil.which(str(file.locate())) for file in files)), None)


def cache_root() -> Path:
    """Torch's cache of extensions. Asking torch would start CUDA."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or f"{caches}/torch_extensions").absolute()
