"""Compiles, links and loads one extension with the commands that torch would run."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from cholkit.build_commands import (
    cpp_command,
    cuda_command,
    host_compiler,
    link_command,
    torch_folder,
)
from cholkit.build_spec import BuildSpec
from cholkit.check.child.cache import Cache, Compiled, change_times
from cholkit.check.child.diagnostics import located, traced, undefined_symbols
from cholkit.check.protocol import Text
from cholkit.prebuilt import import_extension
from cholkit.toolchain import Toolkit

# The kept PTX, with its line numbers, traces an error in inline assembly to its source.
_REPORTS = ("-Xptxas=-v", "-lineinfo", "--keep")
_LIST_UNDEFINED = ("-Wl,-z,defs", "-Wl,--warn-unresolved-symbols", "-Wl,-z,lazy")
_COMPILERS_ENVIRONMENT = re.compile(r"CPATH|.*_INCLUDE_PATH|NVCC_.*")
_MISSING_HEADER = re.compile(r"fatal error: '?([^\s']+)(?:: No such file|' file not found)")
_UNFIT_TOOLS = re.compile(
    "Unsupported gpu architecture|unsupported GNU version|Failed to preprocess|Killed|signal 9"
    "|No space left|out of memory"
)
_MISSING_LIBRARY = re.compile(r"(?:cannot find|unable to find library) (-l[^\s:]+|/[^\s:]+)")
_CUDA_LIBRARY = r"cu(blas|dnn|fft|rand|solver|sparse)|nvrtc|nvtx|nccl"


class Broken(Exception):
    """The server would fail here too. The message continues the extension's name."""


class Lacking(Exception):
    """This machine lacks something that the server may have, so the sources are not judged."""


class NativeBuild:
    def __init__(
        self, spec: BuildSpec, toolkit: Toolkit, folder: Path, cache: Cache, texts: Sequence[Text]
    ) -> None:
        self.spec, self.toolkit, self.folder = spec, toolkit, folder
        self._cache, self._texts = cache, texts
        self._library = folder / f"{spec.name}.so"

    def compile_cuda(self) -> str:
        """The compiler's log."""
        command = cuda_command(self.spec, self.toolkit, Path("cuda.cu"), Path("cuda.o"))
        return self._compile([*command, *_REPORTS], "cuda.cu", self.spec.texts()[1])

    def compile_cpp(self) -> str:
        command = cpp_command(self.spec, self.toolkit, Path("main.cpp"), Path("main.o"))
        return self._compile(command, "main.cpp", self.spec.texts()[0])

    def _compile(self, command: list[str], file: str, content: str) -> str:
        if not content.strip():
            return ""
        source = self.folder / file
        environment = [item for item in os.environ.items() if _COMPILERS_ENVIRONMENT.match(item[0])]
        key = command, content, self.toolkit.version, sorted(environment)
        if found := self._cache.get(key):
            source.with_suffix(".o").write_bytes(found.product)
            return found.log
        source.write_text(content + "\n", "utf-8")
        status, log = self._run([*command, "-MD", "-MF", source.with_suffix(".d").name])
        if status != 0:
            raise _verdict(traced(located(log, self.folder), file, content, self._texts))
        listed = source.with_suffix(".d").read_text("utf-8", "replace").replace("\\\n", " ")
        files = [word.replace("\\", "") for word in re.findall(r"(?<!\S)/(?:\\.|\S)+", listed)]
        tools = filter(None, map(shutil.which, (command[0], host_compiler()[0], "gcc")))
        product, inputs = source.with_suffix(".o").read_bytes(), change_times([*files, *tools])
        self._cache.put(key, Compiled(log=log, product=product, inputs=inputs))
        return log

    def link(self) -> list[str]:
        """The symbols that are left to libraries of the server's, which this machine lacks."""
        self.toolkit.link_missing_names(self.folder)
        objects = [path for name in ("main.o", "cuda.o") if (path := self.folder / name).exists()]
        command = link_command(self.spec, self.toolkit, objects, self._library)
        lacking: set[str] = set()
        while True:
            status, log = self._run([*(w for w in command if w not in lacking), *_LIST_UNDEFINED])
            if status == 0:
                break
            if not (missing := set(_MISSING_LIBRARY.findall(log)) & set(command) - lacking):
                raise Broken(f"does not link:\n{log.strip()}")
            lacking |= missing
        symbols = [name for name in undefined_symbols(log) if not re.match("_?Py", name)]
        undefined = [name for name in symbols if not _may_be_the_servers(name)]
        if unknown := [
            each for each in lacking if not re.match(rf"-l(cuda|{_CUDA_LIBRARY})", each)
        ]:
            raise Lacking(f"this machine has no library for {shlex.join(sorted(unknown))}")
        if undefined:
            remedy = "a declaration and its definition must have the same types"
            raise Broken("\n  ".join([f"does not link; {remedy}. Nothing defines", *undefined]))
        return symbols

    def load(self, is_module: bool) -> ModuleType | None:
        """Functions are bound when they are called, so those that are missing here do no harm."""
        name, path = self.spec.name, str(self._library)
        if is_module and f"PyInit_{name}\0".encode() not in self._library.read_bytes():
            remedy = "list its `functions`, or define PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)"
            raise Broken(f"has no module to import; {remedy}")
        flags = sys.getdlopenflags()
        try:
            sys.setdlopenflags(os.RTLD_LAZY)
            if not is_module:
                _open_lazily(path)
                return None
            return import_extension(self._library)
        except (ImportError, OSError) as error:
            cause = str(error).replace(f"{path}: ", "")
            if re.search(r"shared object|undefined symbol|version `|(?i:cuda|driver)", cause):
                raise Lacking(f"this machine cannot load it: {cause}") from None
            raise Broken(f"cannot be imported: {cause}") from None
        finally:
            sys.setdlopenflags(flags)

    def _run(self, command: list[str]) -> tuple[int, str]:
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=os.environ | {"LC_ALL": "C"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise Lacking(f"cannot run {command[0]}: {error.strerror}") from None
        return done.returncode, done.stdout.decode(errors="replace")


def _open_lazily(path: str) -> None:
    libc = ctypes.CDLL(None)  # `CDLL(path)` would bind every function at once.
    libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    if not libc.dlopen(os.fsencode(path), os.RTLD_LAZY):
        raise OSError(os.fsdecode(libc.dlerror()))


def _verdict(report: str) -> Exception:
    if missing := _MISSING_HEADER.search(report):
        remedy = "if the server has it, add a folder with a copy to CPATH"
        return Lacking(f"this machine has no {missing[1]}; {remedy}\n{report}")
    if _UNFIT_TOOLS.search(report):
        return Lacking(f"this machine's tools cannot compile for the card:\n{report}")
    return Broken(f"does not compile:\n{report}")


def _may_be_the_servers(symbol: str) -> bool:
    """The driver's, that of a library which torch loads, or one that a CPU build of torch lacks."""
    if re.fullmatch(rf"(cu[A-Z]|{_CUDA_LIBRARY})\w*", symbol):
        return True
    while (shorter := re.sub(r"<[^<>]*>", "", symbol)) != symbol:
        symbol = shorter
    name = symbol.partition("(")[0].rpartition(" ")[2]  # Without its types.
    torch = torch_folder()
    if torch and (torch / "lib/libtorch_cuda.so").exists():
        return False
    return bool(re.match(r"(at|c10|torch)::.*(cuda|CUDA)", name))
