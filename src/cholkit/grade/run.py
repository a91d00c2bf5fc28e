"""The server's sequence: stage the files, import the submission once, then run the phases."""

import ctypes
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.formats.cases import Case
from cholkit.formats.results import Run
from cholkit.grade.evaluators import find_evaluator, ncu_target, uses_harness
from cholkit.grade.machine import find_machine
from cholkit.grade.problem import Problem, link_workbench
from cholkit.grade.process import child_environment, run_child
from cholkit.grade.profile.ncu import find_ncu
from cholkit.grade.profile.ncu_phase import NcuPlan, run_ncu
from cholkit.grade.protocol import Transcript, new_phase, spec_text
from cholkit.grade.report import Report

IMPORT_TIMEOUT_S = 120


@dataclass(frozen=True)
class Request:
    submission: Path
    mode: str
    plan: Mapping[str, Sequence[Case]]  # The cases of each phase, in order.
    any_size: bool = False  # The user named the cases, so none is too large for a CPU.
    seed: int | None = None
    quick: bool = False
    ncu_launches: int | None = None  # For profile: run Nsight Compute, on at most so many.


def has_gpu_driver() -> bool:
    """Whether a GPU is possible, without the seconds that importing torch costs."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def grade(problem: Problem, request: Request, report: Report) -> Run:
    """Run the mode's phases up to the first that fails. The result keeps every finished row."""
    run = Run(
        submission=str(request.submission),
        mode=request.mode,
        seed=request.seed,
        quick=request.quick,
        problem=problem.name,
        ranking_by=problem.ranking,
    )
    metrics = problem.declaration.metrics
    by_harness = [uses_harness(problem, phase, request.quick) for phase in request.plan]
    # Without NVIDIA's driver, only torch knows whether there is another maker's card.
    names_device = problem.declaration.names_device or (all(by_harness) and has_gpu_driver())
    environment = _environment(request, _check_device(run, problem, names_device, report))
    launches = request.ncu_launches
    ncu = NcuPlan(find_ncu(), ncu_target(problem), launches, metrics) if launches else None
    with tempfile.TemporaryDirectory(prefix="cholkit-") as name:
        folder = Path(name).resolve()
        problem.stage(request.submission, folder)
        run.source = (folder / problem.submission_name).read_bytes()
        if ncu or any(by_harness):
            link_workbench(folder)
        if not request.quick:
            _import_once(run, folder, environment, report)
        for phase_name, cases in request.plan.items():
            if not run.passed:
                break
            run.phases.append(new_phase(phase_name, cases, metrics))
            _run_last_phase(run, problem, folder, environment, report)
        if ncu and not run.interrupted:
            _run_ncu_phase(run, ncu, problem, folder, environment, report)
    return run


def _check_device(run: Run, problem: Problem, names_device: bool, report: Report) -> bool:
    """Say whether there may be a GPU, and refuse a mode that cannot do without."""
    modes = problem.declaration.modes
    cpu_modes = ["test", *(name for name, mode in modes.items() if not mode.needs_gpu)]
    if names_device:  # The evaluator does, so torch need not be started to ask.
        if run.mode not in cpu_modes and not has_gpu_driver():
            raise CholkitError(
                f"{run.mode} needs a GPU, and this machine has no NVIDIA driver; "
                f"only {' and '.join(cpu_modes)} run without one"
            )
        return has_gpu_driver()
    machine = find_machine()
    run.device, run.torch = machine.device, machine.torch
    if not machine.has_gpu:
        if run.mode not in cpu_modes:
            raise CholkitError(f"{run.mode} needs a GPU, and torch {machine.torch} finds none")
        report.progress("torch finds no GPU, and most boards' evaluators fail without one")
    return machine.has_gpu


def _import_once(run: Run, folder: Path, environment: dict[str, str], report: Report) -> None:
    """Let an import-time build fill its cache. As on the server, a failure here is not fatal."""
    report.progress(f"importing {run.submission}")
    command = [sys.executable, "submission.py"]
    ending = run_child(command, folder, environment, lambda: IMPORT_TIMEOUT_S)
    run.import_seconds, run.interrupted = ending.seconds, ending.interrupted
    report.imported(ending)


def _run_last_phase(
    run: Run, problem: Problem, folder: Path, environment: dict[str, str], report: Report
) -> None:
    phase = run.phases[-1]
    spec_file = folder / f"{phase.name}-cases.txt"
    spec_file.write_text(spec_text([row.case for row in phase.rows]), encoding="utf-8")
    on_row = partial(report.row, phase)
    evaluator = find_evaluator(problem, phase.name, run.quick)
    transcript = Transcript(phase, problem.declaration.metrics, evaluator.timeout_s, on_row)
    report.progress(f"{phase.name}: starting")
    command = [*evaluator.command, phase.name, str(spec_file)]
    ending = run_child(command, folder, environment, transcript.time_limit, transcript.feed)
    transcript.close(ending)
    run.device = transcript.facts.get("device", run.device)
    run.torch = transcript.facts.get("torch", run.torch)
    run.interrupted = ending.interrupted
    report.phase(run, phase, ending)


def _run_ncu_phase(
    run: Run,
    ncu: NcuPlan,
    problem: Problem,
    folder: Path,
    environment: dict[str, str],
    report: Report,
) -> None:
    """Every case that was traced is measured, so that one failure does not waste the run."""
    if traced := [row for row in run.phases[-1].rows if row.profile]:
        report.progress("ncu: starting")
        timeout_s = find_evaluator(problem, "profile", run.quick).timeout_s
        phase, ending = run_ncu(ncu, traced, folder, environment, timeout_s)
        run.phases.append(phase)
        run.interrupted = ending.interrupted
        report.phase(run, phase, ending)


def _environment(request: Request, has_gpu: bool) -> dict[str, str]:
    settings = {
        "POPCORN_SEED": "" if request.seed is None else str(request.seed),
        "CHOLKIT_QUICK": "1" if request.quick else "",
        "CHOLKIT_ANY_SIZE": "1" if request.any_size else "",
    }
    if not has_gpu:
        settings["TRITON_INTERPRET"] = "1"
    return child_environment(settings)
