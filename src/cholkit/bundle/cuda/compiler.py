"""Compile an extension as torch would on the server, with no GPU and without importing torch."""

import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from cholkit.bundle.cuda.diagnostics import Kernel, kernels_in, located
from cholkit.bundle.embedded import Inlined
from cholkit.bundle.text import join
from cholkit.card import ARCHITECTURES, capability_of
from cholkit.children.start import supervised
from cholkit.errors import CholkitError
from cholkit.paths import nvcc_path

TIMEOUT_S = 1200  # The server's longest phase.

_TORCH_CUDA_FLAGS = [
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
]
# What `load_inline` puts ahead of each text, unless it is told not to, as our loader tells it.
_IMPLICIT_HEADERS = {".cu": "torch/types.h", ".cpp": "torch/extension.h"}
_USES_TORCH = re.compile(r"\b(torch::|at::|c10::|TORCH_CHECK)")
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")


class CannotCompile(CholkitError):
    """This machine lacks something that the server may have, so the sources are not judged."""


class Compiler:
    def __init__(self, gpu: str, has_implicit_headers: bool) -> None:
        if (capability := capability_of(gpu)) is None:
            known = ", ".join(name for each in ARCHITECTURES.values() for name in each.names)
            raise CannotCompile(f"cannot compile for {gpu}; known cards: {known}")
        # From Hopper on, the suffix unlocks the instructions that only this card has.
        self.target = f"{capability}{'a' * (capability >= 90)}"
        self.has_implicit_headers = has_implicit_headers

    def compile_kernels(self, inlined: Inlined) -> list[Kernel]:
        flags = [flag.text for flag in inlined.extension.flags]
        if not any(flag.lstrip("-").startswith(("arch", "gencode", "gpu-arch")) for flag in flags):
            flags = [*flags, f"-gencode=arch=compute_{self.target},code=sm_{self.target}"]
        # The kept PTX, with its line numbers, traces an error in inline assembly to its source.
        reports = ["-Xptxas=-v", "-lineinfo", "--keep"]
        return kernels_in(self._run(inlined, ".cu", [*_TORCH_CUDA_FLAGS, *flags, *reports]))

    def check_bindings(self, inlined: Inlined) -> None:
        includes = [flag for flag, _ in inlined.extension.flags if flag.startswith("-I")]
        if inlined.cpp:
            self._run(inlined, ".cpp", ["-Xcompiler=-fsyntax-only", *includes])

    def _run(self, inlined: Inlined, suffix: str, flags: list[str]) -> str:
        lines = inlined.cuda if suffix == ".cu" else inlined.cpp
        options = [f"-DTORCH_EXTENSION_NAME={inlined.extension.name}", *_system_includes()]
        if not any(flag.lstrip("-").startswith("std") for flag in flags):
            options.append("-std=c++20")
        if self.has_implicit_headers:
            options += ["-include", "cuda.h"] if suffix == ".cu" else []
            # Torch's headers take most of a minute, so they are left out unless they are needed.
            if _USES_TORCH.search(join(lines)):
                options += ["-include", _IMPLICIT_HEADERS[suffix]]
        with tempfile.TemporaryDirectory() as name:
            source = Path(name, f"extension{suffix}")
            source.write_text(join(lines) + "\n", encoding="utf-8")
            status, output = _nvcc([*options, *flags, "-c", source.name], source.parent)
            if status != 0:
                raise _failure(located(output, source.parent))
        return output


def _system_includes() -> Iterator[str]:
    folders = [Path(sysconfig.get_path("include"))]
    if (torch := find_spec("torch")) and torch.origin:
        headers = Path(torch.origin).with_name("include")
        folders += [headers, headers / "torch/csrc/api/include"]
    for folder in folders:
        yield from ("-isystem", str(folder))


def _nvcc(arguments: list[str], folder: Path) -> tuple[int, str]:
    nvcc = nvcc_path()
    try:
        with supervised(
            [nvcc, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as child:
            output, _ = child.communicate(timeout=TIMEOUT_S)
    except OSError as error:
        remedy = "install the CUDA toolkit, or set CUDA_HOME"
        raise CannotCompile(f"cannot run {nvcc}: {error.strerror}; {remedy}") from None
    except subprocess.TimeoutExpired:
        raise CholkitError(f"nvcc has not finished in {TIMEOUT_S} s") from None
    return child.returncode, output.decode(errors="replace")


def _failure(report: str) -> CholkitError:
    if missing := _MISSING_HEADER.search(report):
        remedy = "if the server has it, add a folder with a copy to CPATH"
        return CannotCompile(f"this machine has no {missing[1]}; {remedy}\n{report}")
    if re.search(
        "Unsupported gpu architecture|unsupported GNU version|Failed to preprocess", report
    ):
        return CannotCompile(f"this machine's nvcc cannot compile for the card:\n{report}")
    return CholkitError(f"nvcc failed:\n{report}")
