"""Draws a comparison: a row for each case, with the times on a logarithmic axis."""

import io
import math
import textwrap
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

from cholkit.files import write_output
from cholkit.formats.ranking import Time
from cholkit.grade.comparison import Comparison, Line
from cholkit.terminal import escape_controls

INK, MUTED, GRID, FLOOR, BAND = "#1f2933", "#66727f", "#e6e9ed", "#d5dbe2", "#f1f5fb"
FIRST = "#1462c4"
# Each differs in shape too, for print and for readers who cannot tell the colours apart.
OTHER_COLOURS = ("#e8890c", "#109c78", "#c95c9e", "#d1432b", "#7b61c9", "#48aee0", "#8c6d31")
OTHER_MARKERS = "s^vPXp"
STYLE = {
    "text.parse_math": False,  # A dollar in a file's name is a dollar.
    "font.size": 10,
    "text.color": INK,
    "svg.hashsalt": "cholkit",  # The same runs give the same bytes.
}
UNDATED: dict[str, dict[str, Any]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
WIDTH_IN, ROW_IN = 8.0, 0.3  # Of the axes. The picture grows to hold the text around them.
SCORE_GAP = 0.4  # In rows.
LEGEND_CHARACTERS, NOTE_CHARACTERS = 100, 135
UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns"))

Legend = list[tuple[Any, str]]  # Artists and their names.


def save_plot(comparison: Comparison, path: Path) -> None:
    image, suffix = io.BytesIO(), path.suffix.lower()
    with style.context(["default", STYLE]):
        frame: Any = {"dpi": 160, "bbox_inches": "tight", "pad_inches": 0.3}
        draw(comparison).savefig(image, format=suffix[1:], metadata=UNDATED.get(suffix), **frame)
    write_output(path, image.getvalue())


def draw(comparison: Comparison) -> Figure:
    rows: dict[float, Line] = {float(y): line for y, line in enumerate(comparison.lines)}
    scored = len(rows) > 1 and any(comparison.score.times)
    if scored:
        rows[len(rows) + SCORE_GAP] = comparison.score
    last = max(rows)
    figure = Figure(figsize=(WIDTH_IN, ROW_IN * (last + 1.2)))
    axes = figure.add_axes((0, 0, 1, 1))
    _draw_frame(axes, rows)
    if scored:
        axes.axhspan(last - 0.6, last + 0.6, color=BAND, linewidth=0, zorder=0)
        axes.get_yticklabels()[-1].set_fontweight("bold")
    legend = _draw_times(axes, comparison, rows)
    _draw_figures(axes, comparison, rows)
    _draw_captions(axes, comparison, legend)
    for text in figure.findobj(Text):  # Matplotlib would print a control character in a warning.
        text.set_text(escape_controls(text.get_text()))
    return figure


def duration(nanoseconds: float) -> str:
    rounded = float(f"{nanoseconds:.3g}")
    scale, unit = next((each for each in UNITS if rounded >= each[0]), UNITS[-1])
    return f"{rounded / scale:g} {unit}"


def _draw_frame(axes: Axes, rows: dict[float, Line]) -> None:
    times = [t.mean_ns for row in rows.values() for t in (*row.times, row.baseline, row.floor) if t]
    low, high = min(times) / 2, max(times) * 1.6
    steps = (1,) if high / low > 300 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    ticks = [tick for p in powers for step in steps if low <= (tick := step * 10.0**p) <= high]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [duration(tick) for tick in ticks], color=MUTED)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(list(rows), [escape_controls(line.label) for line in rows.values()], color=INK)
    axes.set_xlim(low, high)
    axes.set_ylim(max(rows) + 0.6, -0.6)
    axes.tick_params(length=0, pad=7)
    axes.grid(axis="x", color=GRID)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)


def _draw_times(axes: Axes, comparison: Comparison, rows: dict[float, Line]) -> Legend:
    def dots(times: Sequence[Time | None], **look: Any) -> Any:
        values = [time.mean_ns if time else math.nan for time in times]
        look = {"linestyle": "", "mec": "white", "mew": 0.7, **look}
        return axes.plot(values, list(rows), **look)[0]

    for y, line in rows.items():
        if known := [time.mean_ns for time in (*line.times, line.baseline, line.floor) if time]:
            axes.hlines(y, min(known), max(known), color=FLOOR, linewidth=1.2, zorder=1.5)
    looks = [{"color": FIRST, "marker": "o", "markersize": 10, "zorder": 4}]
    for _, colour, marker in zip(
        comparison.entries[1:], cycle(OTHER_COLOURS), cycle(OTHER_MARKERS)
    ):
        looks.append({"color": colour, "marker": marker, "markersize": 7.5, "zorder": 5})
    several_cards = len(_cards(comparison)) > 1
    legend = []
    for index, entry in enumerate(comparison.entries):
        name = f"{entry.name} ({entry.run.device})" if several_cards else entry.name
        legend.append((dots([line.times[index] for line in rows.values()], **looks[index]), name))
    if any(baselines := [line.baseline for line in rows.values()]):
        # Taller than the dots, so that it shows behind a file that falls back to it.
        bars = dots(baselines, marker="|", markersize=14, mec=INK, mew=2.6)
        legend.append((bars, comparison.declaration.baseline))
    floors = {y: line.floor.mean_ns for y, line in rows.items() if line.floor}
    if floors and (floor := comparison.declaration.floor):
        left = axes.get_xlim()[0]
        widths = [time_ns - left for time_ns in floors.values()]
        legend.append((axes.barh(list(floors), widths, 0.5, left, color=FLOOR), floor.name))
    return legend


def _draw_figures(axes: Axes, comparison: Comparison, rows: dict[float, Line]) -> None:
    """The first run's time and speed-up, to the right of each row."""
    versus = f"vs {comparison.declaration.baseline}"

    def write(column: int, y: float, text: str, **look: Any) -> None:
        offset = (58 + (10 + 6 * len(versus)) * column, 0)
        place: Any = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
        axes.annotate(text, (1, y), offset, ha="right", va="center", **place, **look)

    write(0, -1, "time", color=MUTED, annotation_clip=False)
    if any(line.baseline for line in rows.values()):
        write(1, -1, versus, color=MUTED, annotation_clip=False)
    for y, line in rows.items():
        look = {"color": FIRST, "weight": "bold" if line is comparison.score else "normal"}
        time = line.times[0]
        write(0, y, duration(time.mean_ns) if time else line.gaps[0], **look)
        if time and line.baseline:
            speed_up = line.baseline.mean_ns / time.mean_ns
            write(1, y, f"{speed_up:.1f}x" if speed_up >= 1 else f"{speed_up:.2g}x", **look)


def _draw_captions(axes: Axes, comparison: Comparison, legend: Legend) -> None:
    def write(text: str, edge: int, points: float, **look: Any) -> None:
        place: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
        axes.annotate(text, (0, edge), (0, points), va="bottom" if edge else "top", **place, **look)

    names = [f" {name}" for _, name in legend]  # A leading underscore would hide a name.
    fitting = max(1, LEGEND_CHARACTERS // (max(map(len, names)) + 4))
    legend_rows = math.ceil(len(names) / fitting)
    axes.legend(
        [artist for artist, _ in legend],
        names,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=math.ceil(len(names) / legend_rows),
        frameon=False,
        borderpad=0,
        handlelength=1.2,
        handletextpad=0.3,
    )
    declaration = comparison.declaration
    top = 16 * legend_rows + 12
    write(f"{declaration.title}: time per call", 1, top + 18, size=15, weight="bold")
    write(f"{' and '.join(_cards(comparison))}. Further left is faster.", 1, top, color=MUTED)
    notes = list(comparison.cautions)
    if declaration.floor and any(line.floor for line in comparison.lines):
        notes.append(f"Shapes are {' x '.join(declaration.axes.names)}. {declaration.floor.note}")
    text = "\n".join(textwrap.fill(note, NOTE_CHARACTERS) for note in notes)
    write(text, 0, -30, size=8.5, color=MUTED, linespacing=1.5)


def _cards(comparison: Comparison) -> list[str]:
    devices = [entry.run.device for entry in comparison.entries if entry.run.device]
    return list(dict.fromkeys(devices)) or ["Unknown card"]
