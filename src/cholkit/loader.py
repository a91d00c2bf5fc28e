"""Builds a pybind11 module from C++ and CUDA text, once, and keeps it in torch's cache.

Each build has a new folder, so a killed one leaves nothing in the way of the next, torch's lock
file included. A build is finished when the file `finished` beside its library holds its digest.
"""

import contextlib
import fcntl
import functools
import glob
import hashlib
import importlib.machinery
import importlib.util
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

import torch
from torch.utils import cpp_extension

EXTENSION_ERRORS = (OSError, RuntimeError, ImportError, subprocess.SubprocessError)


def load_extension(
    name: str,
    cpp_source: str,
    cuda_source: str,
    cuda_flags: Sequence[str],
    check: Callable[[ModuleType], None] = lambda module: None,
    *,
    link_flags: Sequence[str] = (),
    capability: int | None = None,
) -> ModuleType:
    """The first build of these sources that loads, and for which `check` raises no RuntimeError.

    The present toolkit's build comes first, so that changing the toolkit replaces a bad build.
    It comes last if there is no toolkit, or if the cache could not keep it. Unless the flags name a
    target, it is for the current GPU, or with no GPU for `capability`.
    """
    flags = [*cuda_flags, *_target_flags(cuda_flags, capability)], list(link_flags)
    recipe = repr((cpp_source, cuda_source, *flags, torch.__version__, sys.version))
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    home = Path(root, f"{name}_{_short_digest(recipe.encode())}")
    toolkit, is_writable = _nvcc_version(), _is_writable(home)
    own_name = f"{home.name}_{_short_digest(toolkit)}"

    def own_build() -> ModuleType:
        if module := _import_finished(home, own_name):
            return module
        if cuda_source and cpp_extension.CUDA_HOME is None:
            raise OSError("nvcc was not found; install the CUDA toolkit or set CUDA_HOME")
        place = home if is_writable else _temporary_home()
        with _turn_to_build(place):
            return _import_finished(place, own_name) or _compile_extension(
                place, own_name, cpp_source, cuda_source, *flags
            )

    others = [library for library in _finished_libraries(home) if own_name not in library.name]
    attempts: list[Callable[[], ModuleType]] = [
        functools.partial(_import_library, library) for library in others
    ]
    attempts.insert(0 if toolkit and is_writable else len(attempts), own_build)
    errors = []
    for attempt in attempts:
        try:
            module = attempt()
            check(module)
            return module
        except EXTENSION_ERRORS as error:
            errors.append(error)
    raise errors[0]


def _target_flags(cuda_flags: Sequence[str], capability: int | None) -> list[str]:
    """Torch would ask a GPU for the target, and the server may build where there is none."""
    if any(flag.lstrip("-").startswith(("arch", "gencode", "gpu-arch")) for flag in cuda_flags):
        return []
    if torch.cuda.is_available() and torch.version.cuda:
        major, minor = torch.cuda.get_device_capability()
        capability = 10 * major + minor
    if capability is None:
        return []
    target = f"{capability}{'a' * (capability >= 90)}"  # With the instructions of this card alone.
    return [f"-gencode=arch=compute_{target},code=sm_{target}"]


def _short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _nvcc_version() -> bytes:
    """Empty if there is no nvcc."""
    if cpp_extension.CUDA_HOME is not None:
        with contextlib.suppress(OSError):
            nvcc = Path(cpp_extension.CUDA_HOME, "bin", "nvcc")
            return subprocess.run([nvcc, "--version"], capture_output=True).stdout
    return b""


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@functools.cache
def _temporary_home() -> Path:
    return Path(tempfile.mkdtemp(prefix="torch_extensions_"))


def _finished_libraries(home: Path) -> list[Path]:
    """The newest first. They are checked here because loading a damaged one can crash."""
    intact = []
    # Unlike `Path.glob`, this bears another builder's removing a folder meanwhile.
    for library in map(home.joinpath, glob.glob("*/*.so", root_dir=home)):
        with contextlib.suppress(OSError):
            recorded = library.with_name("finished").read_bytes()
            if recorded == _short_digest(library.read_bytes()).encode():
                intact.append((library.stat().st_mtime, library))
    return [library for _, library in sorted(intact, reverse=True)]


def _import_library(library: Path) -> ModuleType:
    loader = importlib.machinery.ExtensionFileLoader(library.stem, str(library))
    spec = importlib.machinery.ModuleSpec(library.stem, loader, origin=str(library))
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _import_finished(home: Path, name: str) -> ModuleType | None:
    for library in _finished_libraries(home):
        if name in library.name:  # Torch adds a suffix to a process's second build of a name.
            with contextlib.suppress(ImportError):  # It may be another machine's.
                return _import_library(library)
    return None


@contextlib.contextmanager
def _turn_to_build(home: Path) -> Iterator[None]:
    """Waits for other builders. Where files cannot be locked, each builds for itself."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            fcntl.flock(held.enter_context(open(home / "builder", "w")), fcntl.LOCK_EX)
            # The lock dies with its process, so nobody is at work on what is unfinished.
            finished = {library.parent for library in _finished_libraries(home)}
            for folder in set(home.glob("*/")) - finished:
                shutil.rmtree(folder, ignore_errors=True)
        yield


def _compile_extension(
    home: Path,
    name: str,
    cpp_source: str,
    cuda_source: str,
    cuda_flags: list[str],
    link_flags: list[str],
) -> ModuleType:
    logging.getLogger("cholkit").warning(
        "Compiling CUDA kernels into %s, for later runs too.", home
    )
    folder = home / uuid.uuid4().hex
    folder.mkdir()
    module: ModuleType = cpp_extension.load_inline(  # type: ignore[no-untyped-call]
        name,
        cpp_source,
        cuda_source,
        extra_cflags=["-O2", *(flag for flag in cuda_flags if flag.startswith("-I"))],
        extra_cuda_cflags=cuda_flags,
        extra_ldflags=link_flags,
        build_directory=str(folder),
        no_implicit_headers=True,
    )
    # There is none on a server whose `load_inline` returns a library that it built elsewhere.
    for library in folder.glob("*.so"):
        library.with_name("finished").write_text(_short_digest(library.read_bytes()))
    return module
