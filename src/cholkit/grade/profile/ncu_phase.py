"""The phase `ncu`: one run of Nsight Compute for all cases, and its launches dealt out to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cholkit.formats.results import Phase, Row, Status
from cholkit.grade.declaration import Metric
from cholkit.grade.process import Ending, run_child
from cholkit.grade.profile.counters import add_up
from cholkit.grade.profile.ncu import LOG_NAME, explain_failure, ncu_command
from cholkit.grade.profile.ncu_csv import Launch, parse_launches
from cholkit.grade.protocol import new_phase, spec_text

DEFAULT_LAUNCH_COUNT = 200
MARKER = "spin_kernel"  # The target launches it before each case's call.


@dataclass(frozen=True)
class NcuPlan:
    program: str
    target: Sequence[str]  # The command that shows it the calls, less the spec file.
    launch_count: int  # Of all cases together, markers included.
    metrics: Sequence[Metric]


def run_ncu(
    plan: NcuPlan,
    traced: Sequence[Row],
    folder: Path,
    environment: Mapping[str, str],
    timeout_s: float,
) -> tuple[Phase, Ending]:
    """Measure the cases that the phase `profile` traced."""
    # The cap is for the whole process, so a case of many launches must not come before the others.
    traced = sorted(traced, key=_launches)
    phase = new_phase("ncu", [row.case for row in traced], plan.metrics)
    spec_file = folder / "ncu-cases.txt"
    spec_file.write_text(spec_text([row.case for row in traced]), encoding="utf-8")
    command = ncu_command(plan.program, plan.launch_count, [*plan.target, spec_file.name])
    # Another locale could write a decimal comma.
    ending = run_child(command, folder, {**environment, "LC_ALL": "C"}, lambda: timeout_s)

    log_file = folder / LOG_NAME
    log = log_file.read_text(encoding="utf-8", errors="replace") if log_file.exists() else ""
    launches = parse_launches(log)
    calls = _split_into_calls(launches)
    is_capped = len(launches) >= plan.launch_count
    failure = explain_failure(ending, log)
    if len(calls) == len(traced) or (len(calls) < len(traced) and (is_capped or failure)):
        _fill_rows(phase.rows, traced, calls, plan.launch_count if is_capped else None)
        phase.error = failure
    else:
        phase.error = failure or f"ncu's report shows {len(calls)} calls for {len(traced)} cases"
        ending = replace(ending, stdout=ending.stdout + log)  # Only the log can say why.
    phase.seconds, phase.passed = ending.seconds, phase.error is None
    return phase, ending


def _launches(row: Row) -> int:
    return row.profile.kernel_launches if row.profile else 0


def _split_into_calls(launches: Sequence[Launch]) -> list[list[Launch]]:
    calls: list[list[Launch]] = []
    for launch in launches:
        if MARKER in launch.name:
            calls.append([])
        elif calls:
            calls[-1].append(launch)
    return calls


def _fill_rows(
    rows: Sequence[Row], traced: Sequence[Row], calls: Sequence[list[Launch]], cap: int | None
) -> None:
    """`cap` is the launch count, if it was reached."""
    remedy = f"--launch-count {cap} was reached"
    for row, earlier, call in zip(rows, traced, calls, strict=False):
        if call:
            row.status, row.counters = Status.PASS, add_up(call)
            if len(call) < _launches(earlier):
                part = f"only {len(call)} of {_launches(earlier)} launches were measured"
                row.message = f"{part}: {remedy}" if cap else part
        elif not (cap and call is calls[-1]):
            row.message = "ncu saw no kernel in the call"
    for row in rows:
        if cap and row.status is Status.NOT_RUN:
            row.message = row.message or remedy
