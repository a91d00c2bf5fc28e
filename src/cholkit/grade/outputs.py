"""The files that a command writes. They are checked first, and not after minutes of timing."""

import importlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.files import check_writable, write_output
from cholkit.formats.results import Run, Runs
from cholkit.grade.comparison import Comparison
from cholkit.terminal import say

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

plot_option = click.option(
    "--plot",
    "plot_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw time by shape in this PNG, SVG or PDF file. Needs matplotlib.",
)


def check_plot(path: Path, inputs: Sequence[Path], role: str) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise CholkitError(f"--plot needs a name that ends in {', '.join(PLOT_SUFFIXES)}: {path}")
    try:
        importlib.import_module("matplotlib.figure")
    except ImportError as error:
        raise CholkitError(
            f"--plot needs matplotlib ({error}): run `{sys.executable} -m pip install matplotlib`"
        ) from None
    check_writable("--plot", path, inputs, role)


def runs_json(runs: Sequence[Run], several: bool) -> bytes:
    """`several` is what was asked for, so that an interrupt does not change the file's form."""
    document = (Runs(runs=list(runs)) if several else runs[0]).model_dump()
    return json.dumps(document, indent=2).encode() + b"\n"


def write_runs(path: Path, runs: Sequence[Run], several: bool) -> None:
    write_output(path, runs_json(runs, several))


def write_plot(comparison: Comparison, path: Path) -> None:
    from cholkit.grade.plot import save_plot  # Nothing else may need matplotlib.

    save_plot(comparison, path)
    say(f"wrote {path}", err=True)
