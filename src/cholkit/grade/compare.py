"""`cholkit compare`: the table and the plot of saved runs. It needs no torch and no GPU."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.grade.comparison import Entry, line_up, name_runs
from cholkit.grade.comparison_table import print_comparison
from cholkit.grade.outputs import check_plot, plot_option, write_plot
from cholkit.grade.results import TIMED, Run
from cholkit.history.store import NUMBER, find_home

Source = Path | int  # A file of results, or the number of a record.


def _source(word: str) -> Source:
    if NUMBER.fullmatch(word) and not os.path.isfile(word):
        return int(word)
    click.Path(exists=True, dir_okay=False).convert(word, None, None)
    return Path(word)


@click.command("compare")
@click.argument("sources", metavar="FILE|NUMBER...", nargs=-1, required=True, type=_source)
@click.option(
    "--label",
    "labels",
    metavar="NAME",
    multiple=True,
    help="Call the first run this. Repeat it for the next ones.",
)
@plot_option
def compare(sources: Sequence[Source], labels: tuple[str, ...], plot_file: Path | None) -> None:
    """Compare saved runs. Ratios are to the first.

    FILE is one that `cholkit eval --json` wrote, and NUMBER one that `cholkit history` lists.
    """
    try:
        entries = _read(sources)
        if len(labels) > len(entries):
            raise click.UsageError(f"more labels ({len(labels)}) than runs ({len(entries)})")
        for index, label in enumerate(labels):
            entries[index] = Entry(label, entries[index].run)
        comparison = line_up(entries)
        if plot_file:
            files = [source for source in sources if isinstance(source, Path)]
            check_plot(plot_file, files, "a saved run")
        print_comparison(comparison)
        if plot_file:
            write_plot(comparison, plot_file)
    except (CholkitError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _read(sources: Sequence[Source]) -> list[Entry]:
    loaded = [(source, run) for source in sources for run in _load(source)]
    names = [_name(source) for source, _ in loaded]
    for name, (_, run) in zip(names, loaded, strict=True):
        if run.mode not in TIMED:
            raise CholkitError(
                f"{name} is a run of {run.mode}; only {' and '.join(TIMED)} can be compared"
            )
    entries = name_runs([run for _, run in loaded], names)
    # A record's file may have changed since, so only its number names it.
    return [
        entry if isinstance(source, Path) else Entry(_name(source), run)
        for entry, (source, run) in zip(entries, loaded, strict=True)
    ]


def _load(source: Source) -> list[Run]:
    # Late, so that `cholkit --help` needs no pydantic.
    from cholkit.grade.saved import load_runs
    from cholkit.history.records import load_record

    return load_runs(source) if isinstance(source, Path) else [load_record(find_home(), source).run]


def _name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else f"record {source}"
