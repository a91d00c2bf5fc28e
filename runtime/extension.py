"""Compiling the CUDA engines."""

import fcntl
import functools
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import tempfile
import warnings
from pathlib import Path
from types import ModuleType

import torch
from torch.utils import cpp_extension

from runtime.embedded import CPP_SOURCE, CUDA_SOURCE


def _build_folder(name: str) -> Path:
    """A folder under torch's extension root, or a fresh one if that cannot be written."""
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    folder = Path(root, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix=name))
    return folder


def _import_library(library: Path) -> ModuleType:
    loader = importlib.machinery.ExtensionFileLoader(library.stem, str(library))
    spec = importlib.machinery.ModuleSpec(library.stem, loader, origin=str(library))
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def nvcc_flags(capability: int) -> list[str]:
    # Naming the target keeps torch from asking a GPU, of which there may be none.
    target = f"{capability}a"  # The suffix lets warps pass registers to one another.
    # Only ptxas gets two threads. If the optimizer does, its code differs from run to run.
    return ["-O3", "-Xptxas=--split-compile=2", f"-gencode=arch=compute_{target},code=sm_{target}"]


def build_kernels(capability: int, *switches: str) -> ModuleType:
    """Compile, or reuse a finished build. Each switch defines a macro, as NAME or NAME=VALUE."""
    if cpp_extension.CUDA_HOME is None:
        raise OSError("nvcc was not found; install the CUDA toolkit or set CUDA_HOME")
    flags = [*nvcc_flags(capability), *(f"-D{switch}" for switch in switches)]
    recipe = repr((CUDA_SOURCE, CPP_SOURCE, flags, torch.__version__, sys.version))
    name = f"cholkit_{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    folder = _build_folder(name)

    # Torch's lock file outlives a killed build and then blocks every later one. This lock dies
    # with its process, so whoever holds it knows that torch's is stale.
    with open(folder / "builder", "w") as builder:
        fcntl.flock(builder, fcntl.LOCK_EX)
        # The source's `#line` marks name files that are not here, so ninja would always rebuild.
        library, finished = folder / f"{name}.so", folder / "finished"
        if finished.exists() and library.exists():
            return _import_library(library)
        for stale in (folder / "lock", finished):
            stale.unlink(missing_ok=True)
        kernels: ModuleType = cpp_extension.load_inline(  # type: ignore[no-untyped-call]
            name,
            CPP_SOURCE,
            CUDA_SOURCE,
            extra_cflags=["-O2"],
            extra_cuda_cflags=flags,
            build_directory=str(folder),
            no_implicit_headers=True,
        )
        finished.touch()
    return kernels


@functools.cache
def load_kernels(capability: int) -> ModuleType | None:
    """The CUDA engines for a card, or None and one warning if they cannot be built."""
    try:
        return build_kernels(capability)
    except (OSError, RuntimeError, ImportError) as error:
        warnings.warn(
            f"The CUDA kernels could not be built, so the slower Triton engine serves: {error}",
            RuntimeWarning,
            stacklevel=1,
        )
        return None
