"""`cholkit compare`: the table and the plot of saved runs. It needs no torch and no GPU."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.formats.ranking import Time
from cholkit.formats.results import TIMED, Run, load_runs
from cholkit.grade.comparison import Comparison, Entry, Line, line_up, name_runs, within_noise
from cholkit.grade.comparison_table import print_comparison
from cholkit.grade.outputs import check_plot, plot_option, write_plot
from cholkit.history.records import load_record
from cholkit.history.store import NUMBER, find_home
from cholkit.scripting import JsonCommand, JsonResult

Source = Path | int  # A file of results, or the number of a record.


def _source(word: str) -> Source:
    if NUMBER.fullmatch(word) and not os.path.isfile(word):
        return int(word)
    click.Path(exists=True, dir_okay=False).convert(word, None, None)
    return Path(word)


@click.command("compare", cls=JsonCommand)
@click.argument("sources", metavar="FILE|NUMBER...", nargs=-1, required=True, type=_source)
@click.option(
    "--label",
    "labels",
    metavar="NAME",
    multiple=True,
    help="Call the first run this. Repeat it for the next ones.",
)
@plot_option
def compare(
    sources: Sequence[Source], labels: tuple[str, ...], plot_file: Path | None, result: JsonResult
) -> None:
    """Compare saved runs. Ratios are to the first.

    FILE is one that `cholkit eval --json` wrote, and NUMBER one that `cholkit history` lists.
    """
    try:
        entries = _read(sources)
        if len(labels) > len(entries):
            raise click.UsageError(f"more labels ({len(labels)}) than runs ({len(entries)})")
        for index, label in enumerate(labels):
            entries[index] = replace(entries[index], name=label)
        comparison = line_up(entries)
        result |= _document(comparison)
        if plot_file:
            files = [source for source in sources if isinstance(source, Path)]
            check_plot(plot_file, files, "a saved run")
        print_comparison(comparison)
        if plot_file:
            write_plot(comparison, plot_file)
    except OSError as error:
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
        entry if isinstance(source, Path) else replace(entry, name=_name(source))
        for entry, (source, _) in zip(entries, loaded, strict=True)
    ]


def _load(source: Source) -> list[Run]:
    return load_runs(source) if isinstance(source, Path) else [load_record(find_home(), source).run]


def _document(comparison: Comparison) -> JsonResult:
    facts = "submission", "problem", "device", "torch", "passed"
    return {
        "runs": [
            {"name": entry.name, "timing": entry.timing}
            | {key: getattr(entry.run, key) for key in facts}
            for entry in comparison.entries
        ],
        "cases": [{"case": line.case, **_line(line)} for line in comparison.lines],
        "score": _line(comparison.score),
        "cautions": comparison.cautions,
    }


def _line(line: Line) -> JsonResult:
    def beside_first(time: Time | None) -> JsonResult | None:
        first = line.times[0]
        if time is None:
            return None
        return {
            **asdict(time),
            "ratio": first and time.mean_ns / first.mean_ns,
            "within_noise": first and within_noise(time, first),
        }

    times = list(map(beside_first, line.times))
    return {"label": line.label, "times": times, "baseline": beside_first(line.baseline)}


def _name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else f"record {source}"
