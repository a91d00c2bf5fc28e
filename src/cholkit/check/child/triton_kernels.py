"""Turns each launch of a Triton kernel into a compile for the card."""

import io
import os
from contextlib import redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cholkit.card import card_of_capability
from cholkit.check.child.diagnostics import kernels_in
from cholkit.check.child.launches import Launches
from cholkit.check.child.unknown import NeedsGpu, refuse_unknown
from cholkit.check.report import Kernel
from cholkit.check.sites import Kind

_TENSOR_MEMORY_COLUMNS, _THREADS = 512, 1024


def intercept(launches: Launches) -> None:
    journal = launches.journal
    # A cache of its own, so that every kernel in it has the log of ptxas.
    folder = journal.request.cache / "triton"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    usable = folder if os.access(folder, os.W_OK) else journal.file.with_name(".triton")
    os.environ.update(TRITON_CACHE_DIR=str(usable), TRITON_DUMP_PTXAS_LOG="1")
    import triton

    triton.runtime.driver.set_active(_driver(journal.request.capability))
    triton.runtime.Autotuner.check_disk_cache = lambda _, key, configs, tune: tune()
    run, compiler = triton.JITFunction.run, f"Triton {triton.__version__}"
    latest: dict[str, Any] = {}

    def compile_only(kernel: Any, *arguments: Any, warmup: bool, **keywords: Any) -> Any:
        name = kernel.fn.__qualname__
        given = (kernel, *arguments, *keywords.values())
        refuse_unknown(given)
        lines = {e.fn.__code__.co_firstlineno for e in given if isinstance(e, triton.JITFunction)}
        is_known = not any(site.line in lines for site in journal.pending(Kind.TRITON))
        if name in launches.reported and is_known and not launches.repeats:
            return latest.get(name)
        if (name, compiler) not in launches.outcomes:
            journal.doing(f"compiling {name}")
        outcome = launches.outcomes[name, compiler]
        try:
            with redirect_stdout(io.StringIO()) as log:
                latest[name] = compiled = run(kernel, *arguments, warmup=True, **keywords)
            _check_resources(compiled.metadata, journal.request.capability)
            if compiled.hash not in outcome.kernels:
                outcome.kernels[compiled.hash] = _figures(compiled, log.getvalue())
        except (OSError, ImportError, AttributeError) as error:  # Ours, or this machine's.
            raise NeedsGpu(f"Triton cannot compile here: {error}") from None
        except Exception as error:
            outcome.errors.append(error)
            launches.reach(Kind.TRITON, lambda site: site.line in lines)
            raise
        launches.reach(Kind.TRITON, lambda site: site.line in lines)
        return compiled

    triton.JITFunction.run = compile_only


def _driver(capability: int) -> SimpleNamespace:
    from triton.backends.compiler import GPUTarget

    def bench(call: Any, **_: Any) -> list[float]:
        call()
        return [1.0] * 3

    card = {"max_shared_mem": card_of_capability(capability).shared_memory}
    return SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        get_active_torch_device=lambda: __import__("torch").device("cuda", 0),
        get_benchmarker=lambda: bench,
        utils=SimpleNamespace(get_device_properties=lambda _: card),
    )


def _check_resources(metadata: Any, capability: int) -> None:
    """Triton does this only when it loads the kernel."""
    from triton.runtime.errors import OutOfResources

    for resource, needed, limit in (
        ("shared memory", metadata.shared, card_of_capability(capability).shared_memory),
        ("tensor memory", getattr(metadata, "tmem_size", 0) or 0, _TENSOR_MEMORY_COLUMNS),
        ("threads", metadata.num_warps * 32, _THREADS),
    ):
        if needed > limit:
            raise OutOfResources(needed, limit, resource)


def _figures(compiled: Any, log: str) -> Kernel:
    kept = Path(next(iter(compiled.metadata_group.values()))).with_name("ptxas.log")
    with suppress(OSError):
        if log:
            kept.write_text(log, "utf-8")
        log = kept.read_text("utf-8")
    parameters = compiled.src.fn.params
    settings = [
        f"{parameter.name}={getattr(value, '__name__', value)}"
        for (index, *inner), value in compiled.src.constants.items()
        if not inner and (parameter := parameters[index]).is_constexpr
    ]
    name = " ".join([compiled.name, *settings, f"num_warps={compiled.metadata.num_warps}"])
    figures = next(iter(kernels_in(log)), Kernel(name=name))
    return figures.model_copy(update={"name": name, "shared_memory": compiled.metadata.shared})
