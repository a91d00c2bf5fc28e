"""The `selftest` command."""

import sys

import click

from cholkit.errors import CholkitError


@click.command()
def selftest() -> None:
    """Check and time cholkit.linalg on this GPU, and print a report to paste into a bug.

    The first run also compiles the kernels. The exit code is 1 unless they serve and are right.
    """
    # Here, so that `cholkit --help` does not need torch.
    import torch

    if not torch.cuda.is_available():
        raise CholkitError(f"the self-test needs a GPU, and torch {torch.__version__} finds none")

    from cholkit import linalg
    from cholkit.project.runtime.library.dispatcher import DISPATCHER
    from cholkit.selftest.cases import CASES
    from cholkit.selftest.report import describe_machine, report

    try:
        card = DISPATCHER.card(torch.cuda.current_device())
    except ValueError as error:
        raise CholkitError(str(error)) from None
    click.echo(describe_machine(card))
    sys.exit(int(not report(linalg, CASES, "cuda")))
