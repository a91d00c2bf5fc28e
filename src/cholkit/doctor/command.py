"""The `doctor` command."""

import click

from cholkit.doctor.checks import CHECKS


@click.command()
def doctor() -> None:
    """Report the GPU, compilers, packages and client, and what to do about each gap."""
    width = max(map(len, CHECKS))
    for name, check in CHECKS.items():
        finding = check()
        mark = click.style("gap", fg="yellow") if finding.remedy else click.style("ok ", fg="green")
        click.echo(f"{mark}  {name:{width}}  {finding.found}")
        if finding.remedy:
            click.echo(f"     {'':{width}}  -> {finding.remedy}")
