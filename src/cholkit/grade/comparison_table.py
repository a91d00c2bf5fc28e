"""Prints a comparison: which run each letter stands for, one table, and how to read it."""

from string import ascii_uppercase

from rich.text import Text

from cholkit.formats.ranking import Time
from cholkit.grade.comparison import NOISE_ERRORS, NOISE_FRACTION, Comparison, Line, within_noise
from cholkit.grade.tables import microseconds, new_table, print_table
from cholkit.terminal import say

NOISE_MARK = "~"


def print_comparison(comparison: Comparison) -> None:
    letters = [_letter(index) for index in range(len(comparison.entries))]
    for letter, entry in zip(letters, comparison.entries, strict=True):
        where = f" on {entry.run.device}" if entry.run.device else ""
        torch = f", torch {entry.run.torch}" if entry.run.torch else ""
        say(f"{letter}: {entry.name}, {entry.timing}{where}{torch}")
    with_baseline = any(line.baseline for line in comparison.lines)
    others = letters[1:] + [comparison.declaration.baseline] * with_baseline
    headers = [header for name in others for header in (f"{name} µs", f"{name}/A")]
    table = new_table(["case"], ["A µs", *headers])
    for line in [*comparison.lines, comparison.score]:
        style = "bold" if line is comparison.score else None
        table.add_row(line.label, *_cells(line, with_baseline), style=style)
    say("")
    print_table(table)
    if others:
        say(
            f"Above 1, A is faster. {NOISE_MARK} is within the noise: "
            f"{NOISE_ERRORS} standard errors, or {NOISE_FRACTION:.0%}."
        )
    for caution in comparison.cautions:
        say(caution)


def _letter(index: int) -> str:
    lap, place = divmod(index, len(ascii_uppercase))
    return f"{ascii_uppercase[place]}{lap or ''}"


def _cells(line: Line, with_baseline: bool) -> list[Text]:
    columns = list(zip(line.times, line.gaps, strict=True)) + [(line.baseline, "")] * with_baseline
    cells = []
    for index, (time, gap) in enumerate(columns):
        cells.append(Text(microseconds(time.mean_ns)) if time else Text(gap, "dim"))
        if index:
            cells.append(_ratio(time, line.times[0]))
    return cells


def _ratio(time: Time | None, first: Time | None) -> Text:
    if not (time and first):
        return Text()
    ratio = time.mean_ns / first.mean_ns
    text = f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"
    return Text(NOISE_MARK + text, "dim") if within_noise(time, first) else Text(text)
