"""Shows tuning: plain lines of progress on stderr, and a table of the winners on stdout."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cholkit import terminal
from cholkit.formats.cases import Shape, shape_text
from cholkit.formats.ranking import Time
from cholkit.formats.tuning import Kind
from cholkit.grade.tables import microseconds, new_table, print_table
from cholkit.tune.results import Outcome, Trial, choice_document
from cholkit.tune.search import Verdict

NO_WINNER = "every candidate failed"


def say(text: str) -> None:
    terminal.say(text, err=True)


def tried(trial: Trial, outcome: Outcome) -> None:
    if outcome.error is not None:
        result = f"discarded: {outcome.error}"
    elif trial.kind is Kind.CHECK:
        result = "passes the checks"
    else:
        result = " against ".join(f"{_figure(time)} µs" for time in outcome.times)
    say(f"  {shape_text(trial.shape)} {trial.choices[0]}: {result}")


def misread(shape: Shape, found: Shape) -> None:
    cause = f"`shape_of` gives {shape_text(found)} for the case {shape_text(shape)}"
    say(f"warning: {cause}, so the file will not take the route that is tuned for it")


def decided(position: str, shape: Shape, verdict: Verdict, left_s: float) -> None:
    say(f"{position} {shape_text(shape)}: {verdict.winner or NO_WINNER} ({left_s:.0f} s left)")
    if verdict.winner and not verdict.time:
        say("  it could not be timed, so it keeps its place; if it was slow, raise --timeout")


def summarize(
    shapes: Sequence[Shape], verdicts: Mapping[Shape, Verdict], skipped: Collection[Shape]
) -> None:
    table = new_table(["shape", "winner"], ["before µs", "after µs", "speed-up"])
    for shape in shapes:
        if shape not in verdicts:
            table.add_row(shape_text(shape), "skipped" if shape in skipped else "not reached")
            continue
        verdict = verdicts[shape]
        before, after = verdict.incumbent_time, verdict.time
        gain = f"{before.mean_ns / after.mean_ns:.2f}x" if before and after else ""
        winner = str(verdict.winner or NO_WINNER)
        table.add_row(shape_text(shape), winner, _figure(before), _figure(after), gain)
    print_table(table)
    if unreached := len(shapes) - len(verdicts) - len(skipped):
        terminal.say(f"shapes not reached: {unreached}; they keep their routes until a rerun")


def shape_document(shape: Shape, verdict: Verdict | None, is_skipped: bool) -> dict[str, Any]:
    """A row of the summary, for `--json`."""
    if verdict is None:
        status, verdict = "skipped" if is_skipped else "not_reached", Verdict(None)
    else:
        status = "tuned" if verdict.time else "untimed" if verdict.winner else "failed"
    return {
        "shape": shape,
        "status": status,
        "winner": verdict.winner and choice_document(verdict.winner),
        "before_ns": verdict.incumbent_time and verdict.incumbent_time.mean_ns,
        "after_ns": verdict.time and verdict.time.mean_ns,
    }


def _figure(time: Time | None) -> str:
    return microseconds(time.mean_ns) if time else "failed"
