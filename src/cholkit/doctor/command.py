"""The `doctor` command."""

from functools import partial
from pathlib import Path

import click

from cholkit.doctor.board import check_board
from cholkit.doctor.checks import CHECKS


@click.command()
@click.option(
    "--problem",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also name the packages that this board imports and the machine lacks.  "
    "[default: `problem` of ./submission.toml]",
)
def doctor(folder: Path | None) -> None:
    """Report the GPU, compilers, packages and client, and what to do about each gap."""
    checks = CHECKS | {"board": partial(check_board, folder)}
    width = max(map(len, checks))
    for name, check in checks.items():
        if (finding := check()) is None:
            continue
        mark = click.style("gap", fg="yellow") if finding.remedy else click.style("ok ", fg="green")
        click.echo(f"{mark}  {name:{width}}  {finding.found}")
        if finding.remedy:
            click.echo(f"     {'':{width}}  -> {finding.remedy}")
