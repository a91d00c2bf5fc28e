"""What a problem may declare beyond the leaderboard's format. docs/evaluator.md has an example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cholkit.formats.cases import Axes, Case, Shape

__all__ = ["Axes", "Case", "CaseNames", "Declaration", "Floor", "Metric", "Mode", "Shape", "Sweep"]


@dataclass(frozen=True)
class Metric:
    """A number that the evaluator may send for a row, as `ROW.KEY: VALUE`."""

    key: str
    heading: str
    form: str = ".3g"
    is_time: bool = False  # Sent in nanoseconds, and shown in µs beside the baseline.

    @property
    def name(self) -> str:
        """Its key in the JSON."""
        return self.key.replace("-", "_") + ("_ns" if self.is_time else "")

    def text(self, value: float) -> str:
        return f"{value:{self.form}} {self.heading}"


@dataclass(frozen=True)
class Floor:
    """An estimate of the least time that a shape can take, for the plot."""

    name: str
    note: str
    time_ns: Callable[..., float]  # Takes a size for each axis.


@dataclass(frozen=True)
class CaseNames:
    """How `--case` names a case. `parse` raises ValueError at a bad name."""

    form: str
    parse: Callable[[str], Case]
    name: Callable[[Case], str]


@dataclass(frozen=True)
class Sweep:
    """Reports many cases in groups, each with its counts and the highest value of a metric."""

    group_by: str  # A key of the cases.
    group_heading: str
    metric: Metric
    quantity: str  # What the metric measures.
    margin: float  # A pass above this is listed too.


@dataclass(frozen=True)
class Mode:
    """A further mode of the evaluator. Its rows are `test.i`, and its limit is `NAME_timeout`."""

    summary: str
    # A list in task.yml, or a function of the shapes that `--shape` names, if any.
    cases: str | Callable[[Sequence[Shape]], list[Case]] = "benchmarks"
    columns: Sequence[Metric] = ()
    needs_gpu: bool = True
    case_names: CaseNames | None = None  # With them, `--case` takes more than a number.
    check_shape: Callable[[Shape], None] = lambda shape: None  # Raises ValueError to refuse one.
    sweep: Sweep | None = None
    # For `profile`: the longer text to show for a label that the evaluator counts.
    glosses: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Declaration:
    board: str  # A file or a folder whose board's name holds this is for the same task.
    title: str
    axes: Axes = field(default_factory=Axes)
    metrics: Sequence[Metric] = ()  # All that the JSON holds.
    columns: Sequence[Metric] = ()  # Those that the tables of the board's own modes show.
    floor: Floor | None = None
    modes: Mapping[str, Mode] = field(default_factory=dict)
    baseline: str = "reference"  # What the tables call the time that a speed-up is against.
    quick: bool = False  # The evaluator heeds CHOLKIT_QUICK.
    names_device: bool = False  # The evaluator sends `device` and `torch`.
    home: Path | None = None  # Where its own submission.py is, if not in its folder.
    hooks: bool = False  # The evaluator is cholkit's harness, with hooks of the problem's own.

    def __post_init__(self) -> None:
        modes = self.modes.values()
        shown = [*self.columns, *(metric for mode in modes for metric in mode.columns)]
        for metric in shown + [mode.sweep.metric for mode in modes if mode.sweep]:
            if metric not in self.metrics:
                raise ValueError(f"the metric {metric.key} is shown, but is not among `metrics`")

    def covers(self, board: str) -> bool:
        return self.board.lower() in board.lower()
