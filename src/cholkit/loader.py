"""Builds an extension from C++ and CUDA text, once, and keeps it in torch's cache.

Each build has a new folder, so a killed one leaves nothing in the way of the next, torch's lock
file included. Only a finished library is renamed into the cache.
"""

import contextlib
import functools
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

import torch

from cholkit.build_spec import BuildSpec, short_digest
from cholkit.card import card_of, current_device
from cholkit.prebuilt import find_prebuilt, import_extension, is_intact, library_name
from cholkit.toolchain import NO_NVCC, Toolkit, cache_root, cuda_release, find_ninja, find_toolkit

EXTENSION_ERRORS = (OSError, RuntimeError, ImportError, subprocess.SubprocessError)
FAILURE_KEPT_S = 3600

# A compiler's or the dynamic linker's verdict, unless the machine ran short or a file is missing.
_COMPILER_VERDICT = r"\b(error|fatal|undefined symbol|export function)\b"
_PASSING_TROUBLE = (
    r"(?i)killed|\bsignal \d|interrupt|terminated by|out of memory|allocate|exhausted|no space"
    r"|quota|temporarily|input/output|stale file|permission|no such file|cannot find|cannot open"
    r"|could not open|too many open"
)
_BUILD_VARIABLES = r"PATH$|^(CC|CXX|MAX_JOBS|TMPDIR)$|NVCC|^CUDA_HOME|^TORCH_CUDA"

_BuildProgress = Callable[[str], contextlib.AbstractContextManager[object]]
_loaded_libraries: dict[Path, ModuleType] = {}  # A module may not bear being initialised twice.
_torch_builder = threading.Lock()


def load_extension(
    name: str,
    cpp_source: str,
    cuda_source: str,
    cuda_flags: Sequence[str] = (),
    check: Callable[[ModuleType], None] = lambda module: None,
    *,
    link_flags: Sequence[str] = (),
    capability: int | None = None,
    functions: Sequence[str] = (),
) -> ModuleType:
    """Unless the flags name a target, it is the current GPU, or with no GPU `capability`."""
    if (device := current_device()) >= 0:
        capability = card_of(device).capability
    functions = [functions] if isinstance(functions, str) else list(functions)
    spec = BuildSpec(name, cpp_source, cuda_source, cuda_flags, link_flags, functions, capability)
    return load_build(spec, check)


def load_build(
    spec: BuildSpec,
    check: Callable[[ModuleType], None] = lambda module: None,
    *,
    retry: bool = False,
    progress: _BuildProgress = contextlib.nullcontext,
) -> ModuleType:
    """The first build of `spec` that loads, and for which `check` raises no RuntimeError.

    One that only registers operators gives `torch.ops`. With `retry`, a compile that failed lately
    is run again. A compile, and the wait for another process's, run inside `progress(label)`.
    """
    errors = []
    for attempt in _load_attempts(spec, retry, progress):
        try:
            module = attempt()
            check(module)
            return module
        except EXTENSION_ERRORS as error:
            errors.append(error)
    if len(causes := dict.fromkeys(map(str, errors))) > 1:
        raise RuntimeError("\nThe next build failed too: ".join(causes)) from errors[0]
    raise errors[0]


def _load_attempts(
    spec: BuildSpec, retry: bool, progress: _BuildProgress
) -> Iterator[Callable[[], ModuleType]]:
    """The wheel's build, then the present toolkit's, so that a new toolkit replaces a bad build.

    Other toolkits' builds go before that if there is no toolkit, or the cache could keep nothing.
    """
    if prebuilt := find_prebuilt(spec):
        yield functools.partial(_import_library, spec, prebuilt)
    home = cache_root() / f"{spec.name}_{spec.digest(torch.__version__, sys.version)}"
    needs_nvcc = bool(spec.cuda_source and not torch.version.hip)
    toolkit = find_toolkit(spec.capability, torch.version.cuda) if needs_nvcc else None
    name = f"{home.name}_{short_digest(toolkit.version.encode() if toolkit else b'')}"
    obstacle = _obstacle_to_nvcc(toolkit) if needs_nvcc else None
    is_writable = not obstacle and _is_writable(home)

    def own_build() -> ModuleType:
        if module := _import_finished(spec, home, name):
            return module
        if obstacle:
            raise OSError(obstacle)
        place = home if is_writable else _temporary_home()
        with progress(f"Compiling {spec.name}"), _turn_to_build(place):
            if retry:
                (place / f"{name}.failed").unlink(missing_ok=True)
            return _import_finished(spec, place, name) or _compile_once(spec, toolkit, place, name)

    if is_writable:
        yield own_build
    for library in _finished_libraries(home):
        if not library.name.startswith(name):
            yield functools.partial(_import_library, spec, library)
    if not is_writable:
        yield own_build


def _obstacle_to_nvcc(toolkit: Toolkit | None) -> str | None:
    if sys.platform != "linux":
        return f"cholkit compiles CUDA on Linux only, and this is {sys.platform}"
    if torch.version.cuda is None:
        return f"compiling needs a CUDA build of torch, not {torch.__version__}"
    return None if toolkit else NO_NVCC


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


def _finished_libraries(home: Path, name: str = "") -> list[Path]:
    """The newest first. Torch adds a suffix to a process's second build of a name."""
    with contextlib.suppress(OSError):
        intact = filter(is_intact, home.glob(f"{name}*.so"))
        return sorted(intact, key=os.path.getmtime, reverse=True)
    return []


def _import_library(spec: BuildSpec, library: Path) -> ModuleType:
    if not spec.is_python_module():
        torch.ops.load_library(str(library))  # type: ignore[no-untyped-call]
        return torch.ops
    if library not in _loaded_libraries:
        _loaded_libraries[library] = import_extension(library)
    return _loaded_libraries[library]


def _import_finished(spec: BuildSpec, home: Path, name: str) -> ModuleType | None:
    for library in _finished_libraries(home, name):
        with contextlib.suppress(ImportError, OSError):  # It may be another machine's.
            return _import_library(spec, library)
    return None


@contextlib.contextmanager
def _turn_to_build(home: Path) -> Iterator[None]:
    """Waits for other builders. Where files cannot be locked, each builds for itself."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(ImportError, OSError):
            import fcntl  # Windows has none.

            fcntl.flock(held.enter_context(open(home / "builder", "w")), fcntl.LOCK_EX)
            # The lock dies with its process, so nobody is at work in these.
            for folder in home.glob("building_*"):
                shutil.rmtree(folder, ignore_errors=True)
        yield


def _compile_once(spec: BuildSpec, toolkit: Toolkit | None, home: Path, name: str) -> ModuleType:
    """A failure is remembered, so that a program's every process does not wait for it again."""
    record = home / f"{name}.failed"
    circumstances = cause = ""
    with contextlib.suppress(OSError, ValueError):
        if time.time() - record.stat().st_mtime < FAILURE_KEPT_S:
            circumstances, cause = record.read_text("utf-8").split("\n", 1)
    if circumstances == _build_circumstances(cause, toolkit):
        raise RuntimeError(f"{cause}\nThat was an earlier compile. To repeat it, delete {record}")
    log, start = logging.getLogger("cholkit"), time.monotonic()
    log.warning(
        "Compiling %s into %s, for later runs too. This may take a minute.", spec.name, home
    )
    try:
        with tempfile.TemporaryDirectory("", "building_", home, ignore_cleanup_errors=True) as new:
            module = _compile_extension(spec, toolkit, Path(new), name)
    except (RuntimeError, ImportError) as error:
        cause = str(error)
        if re.search(_COMPILER_VERDICT, cause) and not re.search(_PASSING_TROUBLE, cause):
            circumstances = _build_circumstances(cause, toolkit)
            with contextlib.suppress(OSError):
                record.write_text(f"{circumstances}\n{cause}", "utf-8", "replace")
        raise
    log.warning("Compiled %s in %.0f s.", spec.name, time.monotonic() - start)
    return module


def _build_circumstances(cause: str, toolkit: Toolkit | None) -> str:
    """What could cure a failure: the tools, the environment, and each file that the error names."""
    tools = ["c++", "gcc", "ld", "ninja", *os.environ.get("CXX", "").split()]
    files = [*filter(None, map(shutil.which, tools)), *re.findall(r"/[^\s:'\"(),]+", cause)]
    if toolkit:
        files += [str(toolkit.nvcc), str(toolkit.home / "include"), str(toolkit.libraries)]
    facts = sorted(item for item in os.environ.items() if re.search(_BUILD_VARIABLES, item[0]))
    for file in files:
        # Folders of temporary files change all the time.
        with contextlib.suppress(OSError):
            if not os.path.samefile(file, tempfile.gettempdir()):
                facts.append((os.path.realpath(file), str(os.stat(file).st_mtime_ns)))
    return short_digest(ascii(facts).encode())


def _compile_extension(
    spec: BuildSpec, toolkit: Toolkit | None, folder: Path, name: str
) -> ModuleType:
    from torch.utils import cpp_extension  # Here, because importing it starts CUDA.

    link_flags = list(spec.link_flags)
    if toolkit:
        is_torchs = toolkit.release[:1] == cuda_release(torch.version.cuda or "")[:1]
        if toolkit.link_missing_names(folder) or not is_torchs:  # Else torch loads its libraries.
            link_flags += ["-L.", shlex.quote(f"-Wl,-rpath,{toolkit.libraries}")]
    with _torch_builder, _tools_lent_to(cpp_extension, toolkit):
        built = cpp_extension.load_inline(  # type: ignore[no-untyped-call]
            name,
            *spec.texts(),
            extra_cflags=spec.host_flags(),
            extra_cuda_cflags=spec.nvcc_flags(),
            extra_ldflags=link_flags,
            build_directory=str(folder),
            is_python_module=spec.is_python_module(),
            no_implicit_headers=True,
        )
    module: ModuleType = built if spec.is_python_module() else torch.ops
    # There is none on a server whose `load_inline` returns a library that it built elsewhere.
    for library in folder.glob(f"{name}*.so"):
        kept = library.replace(folder.with_name(library_name(library.stem, library.read_bytes())))
        if spec.is_python_module():
            module.__file__, _loaded_libraries[kept] = str(kept), module
    return module


@contextlib.contextmanager
def _tools_lent_to(cpp_extension: ModuleType, toolkit: Toolkit | None) -> Iterator[None]:
    """Torch looks only on PATH for ninja, and never in PyPI's folders for nvcc."""
    settings = vars(cpp_extension)
    cuda_home, path = settings["CUDA_HOME"], os.environ.get("PATH", os.defpath)
    try:
        settings["CUDA_HOME"] = str(toolkit.home) if toolkit else cuda_home
        if not shutil.which("ninja") and (ninja := find_ninja()):
            os.environ["PATH"] = os.pathsep.join([path, os.path.dirname(ninja)])
        yield
    finally:
        settings["CUDA_HOME"], os.environ["PATH"] = cuda_home, path
