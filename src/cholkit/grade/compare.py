"""`cholkit compare`: the table and the plot of saved runs. It needs no torch and no GPU."""

from collections.abc import Sequence
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.grade.comparison import Entry, line_up, name_runs
from cholkit.grade.comparison_table import print_comparison
from cholkit.grade.outputs import check_plot, plot_option, write_plot
from cholkit.grade.results import TIMED


@click.command("compare")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--label",
    "labels",
    metavar="NAME",
    multiple=True,
    help="Call the first run this. Repeat it for the next ones.",
)
@plot_option
def compare(files: tuple[Path, ...], labels: tuple[str, ...], plot_file: Path | None) -> None:
    """Compare runs that `cholkit eval --json` saved. Ratios are to the first run."""
    try:
        entries = _read(files)
        if len(labels) > len(entries):
            raise click.UsageError(f"more labels ({len(labels)}) than runs ({len(entries)})")
        for index, label in enumerate(labels):
            entries[index] = Entry(label, entries[index].run)
        comparison = line_up(entries)
        if plot_file:
            check_plot(plot_file, files, "a saved run")
        print_comparison(comparison)
        if plot_file:
            write_plot(comparison, plot_file)
    except (CholkitError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _read(files: Sequence[Path]) -> list[Entry]:
    from cholkit.grade.saved import load_runs  # Late, so that `cholkit --help` needs no pydantic.

    loaded = [(path, run) for path in files for run in load_runs(path)]
    for path, run in loaded:
        if run.mode not in TIMED:
            raise CholkitError(
                f"{path} is a run of {run.mode}; only {' and '.join(TIMED)} can be compared"
            )
    return name_runs([run for _, run in loaded], [str(path) for path, _ in loaded])
