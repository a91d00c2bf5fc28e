"""The commands that `load_inline` would run for a spec, for builds that import no torch."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from cholkit.build_spec import BuildSpec
from cholkit.errors import CholkitError
from cholkit.toolchain import Toolkit

_STANDARD = "-std=c++20"
_TORCH_NVCC_FLAGS = [
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
]


def host_compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "")) or ["c++"]


def cuda_command(
    spec: BuildSpec, toolkit: Toolkit, source: Path, output: Path, *, with_torch: bool = True
) -> list[str]:
    """Compiles `source`, which holds the second of `spec.texts()`."""
    flags = _words(spec.nvcc_flags())
    if not any(flag.lstrip("-").startswith("std") for flag in flags):
        flags.append(_STANDARD)
    if compiler := os.environ.get("CC"):
        flags += ["-ccbin", compiler]
    options = [*_common_flags(spec, with_torch), *_TORCH_NVCC_FLAGS, "-Xcompiler=-fPIC", *flags]
    return [str(toolkit.nvcc), *options, "-c", str(source), "-o", str(output)]


def cpp_command(
    spec: BuildSpec, toolkit: Toolkit, source: Path, output: Path, *, with_torch: bool = True
) -> list[str]:
    """Compiles `source`, which holds the first of `spec.texts()`."""
    options = [*_common_flags(spec, with_torch), "-fPIC", _STANDARD, *_words(spec.host_flags())]
    if (headers := toolkit.home / "include") != Path("/usr/include"):  # GCC's order must stand.
        options += ["-isystem", str(headers)]
    return [*host_compiler(), *options, "-c", str(source), "-o", str(output)]


def link_command(
    spec: BuildSpec,
    toolkit: Toolkit,
    objects: Sequence[Path],
    output: Path,
    *,
    with_torch: bool = True,
) -> list[str]:
    """Run `toolkit.link_missing_names` on the output's folder first.

    Without torch, the library holds its own CUDA runtime and needs only the driver.
    """
    flags = [*_words(spec.link_flags), f"-L{toolkit.libraries}", f"-L{output.parent}"]
    if not with_torch:
        flags += ["-lcudart_static", "-ldl", "-lpthread", "-lrt", "-Wl,--exclude-libs,ALL", "-s"]
    else:
        flags += ["-lcudart", f"-Wl,-rpath,{toolkit.libraries}"]
        if torch := torch_folder():
            names = ["c10", "c10_cuda", "torch_cpu", "torch_cuda", "torch", "torch_python"]
            flags += [f"-L{torch / 'lib'}", f"-Wl,-rpath,{torch / 'lib'}"]
            flags += [f"-l{name}" for name in names if (torch / f"lib/lib{name}.so").exists()]
    return [*host_compiler(), "-shared", *map(str, objects), *flags, "-o", str(output)]


def build_without_torch(spec: BuildSpec, toolkit: Toolkit, folder: Path) -> Path:
    """A library in `folder` that serves every torch, and every Python from 3.11 on."""
    spec = spec._replace(cpp_flags=[*spec.cpp_flags, "-DPy_LIMITED_API=0x030B0000"])
    library, commands, objects = folder / f"{spec.name}.so", [], []
    units = ("main.cpp", cpp_command), ("cuda.cu", cuda_command)
    for (name, compiler), text in zip(units, spec.texts(), strict=True):
        (folder / name).write_text(text, "utf-8")
        objects.append(folder / f"{name}.o")
        commands.append(compiler(spec, toolkit, Path(name), objects[-1], with_torch=False))
    toolkit.link_missing_names(folder)
    for command in *commands, link_command(spec, toolkit, objects, library, with_torch=False):
        try:
            subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, errors="replace")
        except OSError as error:
            raise CholkitError(f"cannot run {command[0]}: {error.strerror}") from None
        except subprocess.CalledProcessError as error:
            raise CholkitError(f"{command[0]} failed on {spec.name}:\n{error.output}") from None
    return library


def torch_folder() -> Path | None:
    torch = find_spec("torch")
    return Path(torch.origin).parent if torch and torch.origin else None


def _common_flags(spec: BuildSpec, with_torch: bool) -> list[str]:
    flags = [f"-DTORCH_EXTENSION_NAME={spec.name}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    folders = [Path(sysconfig.get_path("include", "posix_prefix"))]
    if with_torch and (torch := torch_folder()):
        folders += [torch / "include", torch / "include/torch/csrc/api/include"]
        if not (torch / "include/c10/cuda/impl/cuda_cmake_macros.h").exists():  # A CPU build.
            flags.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    return [*flags, *(word for folder in folders for word in ("-isystem", str(folder)))]


def _words(flags: Sequence[str]) -> list[str]:
    """Torch hands the flags to a shell unquoted, so one such as "-Xptxas -v" is two words."""
    return shlex.split(" ".join(flags))
