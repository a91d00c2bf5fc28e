"""Shows a run: plain lines of progress on stderr, and each phase's table on stdout."""

from collections import Counter
from collections.abc import Sequence

from cholkit.children.output import log_excerpt
from cholkit.formats.cases import Axes
from cholkit.formats.results import FAILURES, Phase, Run, Status
from cholkit.grade.declaration import Declaration
from cholkit.grade.evaluators import PROFILE
from cholkit.grade.process import Ending
from cholkit.grade.profile.display import print_kernels
from cholkit.grade.protocol import describe_exit
from cholkit.grade.sweep_report import sweep_notes, sweep_table
from cholkit.grade.tables import case_table, microseconds, print_table
from cholkit.terminal import say

SWEEP_PROGRESS_ROWS = 250


class Report:
    def __init__(self, declaration: Declaration, program: Sequence[str]) -> None:
        self._declaration = declaration
        self._program = program  # The start of a command that repeats a case.
        self._shown: set[str] = set()

    def progress(self, text: str) -> None:
        say(text, err=True)

    def row(self, phase: Phase, index: int) -> None:
        row = phase.rows[index]
        mode = self._declaration.modes.get(phase.name)
        position = f"{phase.name} {index + 1}/{len(phase.rows)}"
        if not (mode and mode.sweep):
            outcome = f"{microseconds(row.mean_ns)} µs" if row.mean_ns and row.time else row.status
            self.progress(f"{position} {self._declaration.axes.label(row.case)}: {outcome}")
        elif (index + 1) % SWEEP_PROGRESS_ROWS == 0 and row.status is not Status.NOT_RUN:
            failed = sum(each.status in FAILURES for each in phase.rows)
            self.progress(f"{position}: {failed} failed so far")

    def imported(self, ending: Ending) -> None:
        if ending.timed_out:
            self.progress(
                f"import: killed after {ending.seconds:.0f} s; going on, as the server does. "
                "A killed build may leave a lock file that hangs the next import."
            )
        elif ending.exit_code == 0:
            self.progress(f"import: {ending.seconds:.1f} s")
        elif not ending.interrupted:
            self.progress(
                f"import: {describe_exit(ending.exit_code)} after {ending.seconds:.1f} s; "
                "going on, as the server does"
            )
        self.relay(ending)

    def phase(self, run: Run, phase: Phase, ending: Ending) -> None:
        self.relay(ending)
        where = f" on {run.device}, torch {run.torch}" if run.device else ""
        say(f"\n{phase.name}{' (quick)' if run.quick else ''} of {run.submission}{where}")
        declaration = self._declaration
        mode = declaration.modes.get(run.mode)
        sweep = mode.sweep if mode else None
        if run.mode == "profile":
            print_kernels(phase, declaration.axes, mode or PROFILE)
        elif any(row.status is not Status.NOT_RUN for row in phase.rows):
            print_table(
                sweep_table(phase, declaration, sweep)
                if sweep
                else case_table(phase, run, declaration)
            )
        if sweep:
            notes = sweep_notes(run, phase, declaration, sweep, self._program)
        else:
            notes = row_notes(phase, declaration.axes)
        for line in [*notes, _summary(phase)]:
            say(line)

    def relay(self, ending: Ending) -> None:
        """Pass on what the child printed, unless an earlier child printed the same."""
        for name, text in (("stdout", ending.stdout), ("stderr", ending.stderr)):
            excerpt = log_excerpt(text)
            if excerpt and excerpt not in self._shown:
                self._shown.add(excerpt)
                self.progress(f"{name} of the child process:\n{excerpt}")


def row_notes(phase: Phase, axes: Axes) -> list[str]:
    """Why rows failed or did not run. Rows with the same reason share a line."""
    labels: dict[tuple[Status, str | None], list[str]] = {}
    for row in phase.rows:
        if row.status in FAILURES or (row.status is Status.NOT_RUN and row.message):
            reason = row.message or phase.error or "no reason given"
            labels.setdefault((row.status, reason), []).append(axes.label(row.case))
    return [f"{status}: {', '.join(cases)}: {why}" for (status, why), cases in labels.items()]


def _summary(phase: Phase) -> str:
    counts = Counter(row.status for row in phase.rows)
    parts = [f"{counts[Status.PASS]} of {len(phase.rows)} passed"]
    if by_torch := counts[Status.TORCH]:
        parts.append(f"{by_torch} gave torch's own result, which does not test the file's kernels")
    if failed := sum(counts[status] for status in FAILURES):
        parts.append(f"{failed} failed")
    if uncounted := counts[Status.UNCOUNTED]:
        parts.append(f"{uncounted} did not count, because torch fails them")
    if counts[Status.NOT_RUN]:
        parts.append(f"{counts[Status.NOT_RUN]} did not run")
    if phase.error:
        parts.append(phase.error)
    verdict = "" if phase.passed else " FAILED"
    return f"{phase.name}{verdict} ({phase.seconds:.1f} s): {'; '.join(parts)}"
