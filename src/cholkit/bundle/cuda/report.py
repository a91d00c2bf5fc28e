"""`cholkit build --compile`: each kernel's registers, shared memory and spills."""

import click

from cholkit.bundle.build import Build
from cholkit.bundle.cuda.compiler import CannotCompile, Compiler
from cholkit.bundle.cuda.diagnostics import Kernel

_COLUMNS = ("registers", "shared bytes", "spill stores", "spill loads")


def compile_and_report(build: Build, err: bool = False) -> None:
    """Raises CannotCompile if the kernels cannot be judged here. For bindings it only warns."""
    if not build.extensions:
        click.echo("nothing to compile: this build has no [cuda] sources", err=err)
        return
    compiler = Compiler(build.manifest.gpu.text, has_implicit_headers=not build.uses_loader)
    for inlined in build.extensions:
        kernels = compiler.compile_kernels(inlined)
        source = inlined.extension.source.name
        click.echo(f"{source} compiles for {build.manifest.gpu.text}", err=err)
        for row in _table(kernels):
            click.echo(f"  {row}", err=err)
        try:
            compiler.check_bindings(inlined)
        except CannotCompile as cause:
            click.echo(f"warning: the bindings of {source} are not checked: {cause}", err=True)


def _table(kernels: list[Kernel]) -> list[str]:
    rows = ["  ".join((*_COLUMNS, "kernel"))] if kernels else []
    for kernel in kernels:
        values = (kernel.registers, kernel.shared_memory, kernel.spill_stores, kernel.spill_loads)
        cells = (f"{value:>{len(title)}}" for value, title in zip(values, _COLUMNS, strict=True))
        rows.append("  ".join((*cells, kernel.name)))
    return rows
