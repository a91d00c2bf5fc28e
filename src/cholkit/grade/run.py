"""The server's sequence: stage the files, import the submission once, then run the phases."""

import ctypes
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.formats.cases import Case
from cholkit.formats.results import FAILURES, Phase, Run
from cholkit.grade.evaluators import REFERENCE, find_evaluator, harness_command, uses_harness
from cholkit.grade.machine import CPU, find_machine
from cholkit.grade.problem import Problem, link_workbench
from cholkit.grade.process import Ending, child_environment, run_child
from cholkit.grade.profile.ncu import find_ncu
from cholkit.grade.profile.ncu_phase import NcuPlan, run_ncu
from cholkit.grade.protocol import Transcript, new_phase, spec_text
from cholkit.grade.report import Report
from cholkit.harness.pipe import AUDITED

IMPORT_TIMEOUT_S = 120
# The last line of a traceback, from code that cannot do without a GPU.
GPU_ERROR = re.compile(r"(?im)^[\w.]*(error|exception): .*(cuda|gpu|nvidia|active drivers)")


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
    by_harness = all(uses_harness(problem, phase, request.quick) for phase in request.plan)
    # Without NVIDIA's driver, only torch knows whether there is another maker's card.
    names_device = problem.declaration.names_device or (by_harness and has_gpu_driver())
    environment = _environment(request, _check_device(run, problem, names_device))
    ncu = find_ncu() if request.ncu_launches else None
    with tempfile.TemporaryDirectory(prefix="cholkit-") as name:
        folder = Path(name).resolve()
        problem.stage(request.submission, folder)
        run.source = (folder / problem.submission_name).read_bytes()
        staged = _Staged(run, problem, folder, environment, report)
        if not request.quick:
            staged.import_once()
        for phase_name, cases in request.plan.items():
            if run.passed:
                staged.run_phase(phase_name, cases)
        if ncu and request.ncu_launches and not run.interrupted:
            staged.run_ncu(ncu, request.ncu_launches)
    return run


def _check_device(run: Run, problem: Problem, names_device: bool) -> bool:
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
    if not machine.has_gpu and run.mode not in cpu_modes:
        raise CholkitError(f"{run.mode} needs a GPU, and torch {machine.torch} finds none")
    return machine.has_gpu


@dataclass(frozen=True)
class _Staged:
    """Runs children in the staged folder, and adds what they find to the run."""

    run: Run
    problem: Problem
    folder: Path
    environment: Mapping[str, str]
    report: Report

    def import_once(self) -> None:
        """Let an import-time build fill its cache. As on the server, a failure is not fatal."""
        self.report.progress(f"importing {self.run.submission}")
        command = [sys.executable, "submission.py"]
        ending = run_child(command, self.folder, self.environment, lambda: IMPORT_TIMEOUT_S)
        self.run.import_seconds, self.run.interrupted = ending.seconds, ending.interrupted
        self.report.imported(replace(ending, stderr="") if self._missed_gpu(ending) else ending)

    def run_phase(self, name: str, cases: Sequence[Case]) -> None:
        run, problem = self.run, self.problem
        run.phases.append(phase := new_phase(name, cases, problem.declaration.metrics))
        is_harness = problem.declaration.hooks or uses_harness(problem, name, run.quick)
        if is_harness:
            link_workbench(self.folder)
        evaluator = find_evaluator(problem, name, run.quick)
        self.report.progress(f"{name}: starting")
        transcript, ending = self._listen([*evaluator.command, name], phase, evaluator.timeout_s)
        transcript.close(ending)
        if self._missed_gpu(ending):
            raise CholkitError(
                f"{name} of {problem.name} needs a GPU, and torch {run.torch} finds none"
            )
        run.device = transcript.facts.get("device", run.device)
        run.torch = transcript.facts.get("torch", run.torch)
        if phase.passed and name in AUDITED and not is_harness:  # That audits its own phases.
            self._audit(phase, evaluator.timeout_s)
        self.report.phase(run, phase, ending)

    def run_ncu(self, program: str, launches: int) -> None:
        """Every case that was traced is measured, so that one failure does not waste the run."""
        run, problem = self.run, self.problem
        if traced := [row for row in run.phases[-1].rows if row.profile]:
            self.report.progress("ncu: starting")
            link_workbench(self.folder)
            target = [*harness_command(problem), "ncu"]
            plan = NcuPlan(program, target, launches, problem.declaration.metrics)
            timeout_s = find_evaluator(problem, "profile", run.quick).timeout_s
            phase, ending = run_ncu(plan, traced, self.folder, self.environment, timeout_s)
            run.phases.append(phase)
            run.interrupted = ending.interrupted
            self.report.phase(run, phase, ending)

    def _audit(self, phase: Phase, timeout_s: float) -> None:
        """After a board's own evaluator, let the harness fail the rows at which the file cheats."""
        if REFERENCE not in self.problem.files:
            self.report.progress(f"{phase.name}: not audited, as the board has no {REFERENCE}")
            return
        self.report.progress(f"{phase.name}: auditing")
        link_workbench(self.folder)
        transcript, ending = self._listen(
            [*harness_command(self.problem), "audit"], phase, timeout_s
        )
        phase.passed = not any(row.status in FAILURES for row in phase.rows)
        self.report.relay(ending)
        if cause := transcript.early_end(ending):
            self.report.progress(f"warning: the audit of {phase.name} is incomplete: {cause}")

    def _listen(
        self, program: Sequence[str], phase: Phase, timeout_s: float
    ) -> tuple[Transcript, Ending]:
        """Give the program the phase's cases, and fill the rows from its lines."""
        spec_file = self.folder / f"{phase.name}-cases.txt"
        spec_file.write_text(spec_text([row.case for row in phase.rows]), encoding="utf-8")
        on_row = partial(self.report.row, phase)
        heard = Transcript(phase, self.problem.declaration.metrics, timeout_s, on_row)
        command = [*program, str(spec_file)]
        ending = run_child(command, self.folder, self.environment, heard.time_limit, heard.feed)
        self.run.interrupted = ending.interrupted
        return heard, ending

    def _missed_gpu(self, ending: Ending) -> bool:
        """Whether an uncaught exception that names the GPU ended a child which had none."""
        is_uncaught = ending.exit_code == 1 and not ending.interrupted
        return self.run.device == CPU and is_uncaught and bool(GPU_ERROR.search(ending.stderr))


def _environment(request: Request, has_gpu: bool) -> dict[str, str]:
    settings = {
        "POPCORN_SEED": "" if request.seed is None else str(request.seed),
        "CHOLKIT_QUICK": "1" if request.quick else "",
        "CHOLKIT_ANY_SIZE": "1" if request.any_size else "",
    }
    if not has_gpu:
        settings["TRITON_INTERPRET"] = "1"
    return child_environment(settings)
