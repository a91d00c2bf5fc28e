"""Turns each call and each `cute.compile` of a CuTe DSL function into a compile for the card."""

import importlib
import os
import re
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cholkit.card import card_of_capability, gencode_flag
from cholkit.check.child.cache import Cache, Compiled
from cholkit.check.child.diagnostics import kernels_in
from cholkit.check.child.launches import Launches
from cholkit.check.child.targets import runs_on
from cholkit.check.child.unknown import NeedsGpu, refuse_unknown
from cholkit.check.report import Kernel
from cholkit.check.sites import Kind
from cholkit.toolchain import find_toolkit

# The kernels that were traced, by their qualified names, and the figures.
_RESULT = TypeAdapter(tuple[list[str], list[Kernel]])
# In the host's code: a constant, its store into a launch's `dynamicSmemBytes`, and that launch.
_LAUNCH_STEPS = re.compile(
    r"(?P<constant>%\d+) = llvm.mlir.constant\((?P<value>\d+) : i64\)"
    r"|getelementptr %\d+\[0, 2\].*array<3 x i32>.*\n\s*llvm.store (?P<stored>%\w+),"
    r"|addressof @kernels_(?P<kernel>\w+)"
)


class _Compiled:
    """Stands for a compiled function, and launches nothing."""

    def __call__(self, *_: object, **__: object) -> None:
        return None

    def to(self, device: object = None) -> "_Compiled":
        return self


def intercept(launches: Launches) -> None:
    journal, request = launches.journal, launches.journal.request
    os.environ["CUTE_DSL_ARCH"] = gencode_flag(request.capability).rpartition("=")[2]
    os.environ.update(CUTE_DSL_KEEP_PTX="1", CUTE_DSL_DUMP_DIR=str(journal.file.parent))
    compiler = f"CuTe DSL {getattr(importlib.import_module('cutlass'), '__version__', '')}".strip()
    dsl = importlib.import_module("cutlass.cutlass_dsl").CuTeDSL
    trace, trace_kernel = dsl._func, dsl._kernel_helper
    # The DSL caches no compile that it does not run. The same files make the same compiles in turn.
    files = [path.read_bytes() for path in sorted(journal.file.parent.glob("*.py"))]
    run, turns = (compiler, files, request.model_dump_json()), count()
    cache = Cache(request.cache)
    traced: list[list[str]] = []

    def note_kernel(self: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        for names in traced:
            names.append(function.__qualname__)
        return trace_kernel(self, function, *arguments, **keywords)

    def compile_only(self: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if traced:  # One function of the DSL calls another.
            return trace(self, function, *arguments, **keywords)
        refuse_unknown((*arguments, *keywords.values()))
        name, is_call = function.__qualname__, not keywords.get("compile_only")
        if name in launches.reported and not launches.repeats and not journal.pending(Kind.CUTE):
            return None if is_call else _Compiled()
        journal.doing(f"compiling {name}")
        key, outcome = (run, name, next(turns)), launches.outcomes[name, compiler]
        names: list[str] = []
        traced.append(names)
        try:
            if found := cache.get(key):
                names[:], kernels = _RESULT.validate_json(found.log)
            else:
                keywords.update(compile_only=True, no_cache=True)
                compiled = trace(self, function, *arguments, **keywords)
                kernels = list(_figures(compiled, names, request.capability))
                cache.put(key, Compiled(log=_RESULT.dump_json((names, kernels)).decode()))
            outcome.kernels |= {kernel.model_dump_json(): kernel for kernel in kernels}
        except Exception as error:
            if isinstance(error, OSError | ImportError) or _asks_the_driver(error):
                names.clear()
                raise NeedsGpu(f"the CuTe DSL cannot compile {name} without a GPU") from None
            outcome.errors.append(error)
            raise
        finally:
            traced.clear()
            launches.reach(Kind.CUTE, lambda site: site.name in names)
        return None if is_call else _Compiled()

    dsl._func, dsl._kernel_helper = compile_only, note_kernel


def _asks_the_driver(error: Exception) -> bool:
    return bool(re.search(r"libcuda|CUDA_ERROR_|cudaError|cuInit", f"{error} {error.__cause__}"))


def _figures(compiled: Any, names: list[str], capability: int) -> Iterator[Kernel]:
    ptx = getattr(compiled, "__ptx__", None) or ""
    target = "".join(re.findall(r"^\.target (\w+)", ptx, re.MULTILINE)[:1])
    if target and not runs_on(target, capability):
        raise ValueError(f"its options name another card, {target}")
    assembled = {kernel.name: kernel for kernel in kernels_in(_assemble(ptx, target, capability))}
    dynamic = _dynamic_shared_memory(str(compiled.ir_module))
    limit = card_of_capability(capability).shared_memory
    for symbol in compiled.kernel_info:
        own = [name for name in names if f"_{name.rpartition('.')[2]}_" in symbol]
        name = max(own, key=len, default=symbol)
        if (shared := dynamic.get(symbol)) is not None and shared > limit:
            raise ValueError(f"{name} needs {shared:,} bytes of shared memory, of {limit:,}")
        figures = assembled.get(symbol, Kernel(name=name))
        yield figures.model_copy(update={"name": name, "shared_memory": shared})


def _assemble(ptx: str, target: str, capability: int) -> str:
    """The DSL keeps the log of its own assembler to itself, so the toolkit's is asked."""
    if not (ptx and (toolkit := find_toolkit(capability))):
        return ""
    command = [str(toolkit.nvcc.with_name("ptxas")), "-v", f"-arch={target}", "-o", "cute.cubin"]
    Path("cute.ptx").write_text(ptx.rstrip("\0"), "utf-8")
    return subprocess.run([*command, "cute.ptx"], capture_output=True, text=True).stderr


def _dynamic_shared_memory(module: str) -> dict[str, int]:
    """By kernel, where the launch asks for a constant amount."""
    sizes = {}
    for function in module.split("llvm.func "):
        constants: dict[str, int] = {}
        size = None
        for step in _LAUNCH_STEPS.finditer(function):
            if step["constant"]:
                constants[step["constant"]] = int(step["value"])
            elif step["stored"]:
                size = constants.get(step["stored"])
            elif size is not None:
                sizes[step["kernel"]], size = size, None
    return sizes
