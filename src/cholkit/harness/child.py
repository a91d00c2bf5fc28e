"""The harness's entry: `PHASE FILE` on the command line, and results on descriptor POPCORN_FD."""

import importlib
import os
import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import torch

from cholkit.errors import CholkitError
from cholkit.harness import bench, devices
from cholkit.harness.audit import audit
from cholkit.harness.hooks import Arguments, CheckError, Fields, Hooks, Kernel, Trial, attempt
from cholkit.harness.pipe import AUDITED, Exit, Pipe, take_secret, with_pipe
from cholkit.harness.profiling import profile_case, show_calls
from cholkit.harness.timing import BENCHMARK, RANKED

PLANS = {"benchmark": BENCHMARK, "leaderboard": RANKED}
AUDIT_ALLOWANCE_S = 600

Cases = Sequence[tuple[str, Arguments]]  # Each with its line of the spec file.


def main(hooks_type: type[Hooks]) -> NoReturn:
    """Serve the phase that the command line names, with these hooks."""
    if len(sys.argv) != 3:
        print(f"usage: {sys.argv[0]} MODE SPECFILE", file=sys.stderr)
        sys.exit(Exit.USAGE)
    phase, file = sys.argv[1], Path(sys.argv[2])
    if phase == "ncu":  # It sends no results: a descriptor may not survive the profiler's launcher.
        hooks = hooks_type(devices.find_device())
        cases = _read_cases(hooks, "profile", file)
        show_calls(_load_kernel(), (hooks.make_input(case) for _, case in cases), hooks.device)
        sys.exit(Exit.OK)
    if phase == "tune":
        sys.exit(with_pipe(partial(bench.converse, hooks_type, file)))
    sys.exit(with_pipe(partial(serve, hooks_type, phase, file, devices.find_device())))


def serve(
    hooks_type: type[Hooks], phase: str, spec_file: Path, device: devices.Device, pipe: Pipe
) -> Exit:
    pipe.send("device", device.name)
    pipe.send("torch", torch.__version__)
    if not device.is_gpu:
        if phase not in (*hooks_type.cpu_modes, "audit"):
            pipe.send("error", f"{phase} needs a GPU, and torch {torch.__version__} finds none")
            return Exit.CUDA_FAILURE
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported.
    try:
        hooks = hooks_type(device)
        try:
            cases = _read_cases(hooks, phase, spec_file)
        except (OSError, ValueError) as error:
            pipe.send("error", f"cannot read the cases: {error}")
            return Exit.BAD_SPEC
        kernel = _load_kernel()
        # Interpreted kernels are far too slow for the audit's calls.
        may_audit = device.is_gpu or "triton" not in sys.modules
        return Session(hooks, kernel, pipe, may_audit).run(phase, cases)
    except CholkitError as error:
        pipe.send("error", error)
        return Exit.WRONG_RESULT


@dataclass
class Session:
    """Runs a phase's cases one after another, and sends a row for each."""

    hooks: Hooks
    kernel: Kernel
    pipe: Pipe
    may_audit: bool = True
    verdict: Exit = Exit.OK

    def run(self, phase: str, cases: Cases) -> Exit:
        prefix, trial = "benchmark" if phase in PLANS else "test", self._trial(phase)
        passed = []
        self.pipe.send(f"{prefix}-count", len(cases))
        for index, (line, case) in enumerate(cases):
            self.pipe.send(f"{prefix}.{index}.spec", line)
            if self._send(f"{prefix}.{index}", partial(trial, self.kernel, case)):
                passed.append(index)
            if self.verdict is Exit.CUDA_FAILURE or (self.verdict and phase == "leaderboard"):
                break
        # Last, so that its calls and its memory come between no two timings.
        if phase in (*AUDITED, "audit") and self.may_audit:
            self.pipe.send("extend-timeout", AUDIT_ALLOWANCE_S)
            for index in passed:
                if self.verdict is not Exit.CUDA_FAILURE:
                    self._send(f"{prefix}.{index}", partial(self._audit, *cases[index]))
        self.pipe.send("check", "fail" if self.verdict else "pass")
        return self.verdict

    def _trial(self, phase: str) -> Trial:
        trials: dict[str, Trial] = {
            "test": self.hooks.test,
            **{name: partial(self._benchmark, name) for name in PLANS},
            "profile": partial(profile_case, self.hooks),
            "audit": lambda kernel, case: {},  # The board's own evaluator has passed the cases.
            **self.hooks.further_modes(),
        }
        if phase not in trials:
            raise CholkitError(f"the problem's hooks have no mode {phase}")
        return trials[phase]

    def _send(self, row: str, trial: Callable[[], Fields]) -> bool:
        """Whether the case passed."""
        fields = attempt(trial)
        for key, value in fields.items():
            self.pipe.send(f"{row}.{key}", value)
        if fields.get("status") == "fail":
            self.verdict = Exit.WRONG_RESULT if self.hooks.device.works() else Exit.CUDA_FAILURE
        return fields.get("status", "pass") == "pass"

    def _benchmark(self, phase: str, kernel: Kernel, case: Arguments) -> Fields:
        workload = self.hooks.load(case)
        plan = self.hooks.quick_plan if os.environ.get("CHOLKIT_QUICK") else PLANS[phase]
        fields = workload.benchmark(kernel, plan)
        began = time.perf_counter()
        try:
            if baseline := workload.time_baseline():
                fields = {"baseline": baseline.mean, **fields}
        except Exception as error:  # For lack of memory, say. It is not the submission's fault.
            print(f"Warning: the baseline could not be timed: {error!r}", file=sys.stderr)
        self.pipe.send("extend-timeout", time.perf_counter() - began)
        return fields

    def _audit(self, line: str, case: Arguments) -> Fields:
        try:
            audit(self.hooks, self.kernel, case)
        except Exception as error:
            if isinstance(error, CheckError) or not self.hooks.device.works():
                raise
            # The audit takes more memory than the board does, and may not suit its inputs.
            print(f"Warning: `{line}` could not be audited: {error!r}", file=sys.stderr)
        return {}


def _read_cases(hooks: Hooks, phase: str, spec_file: Path) -> Cases:
    secret = take_secret()
    random.seed(secret or 42)
    torch.manual_seed(secret or 42)
    lines = spec_file.read_text("utf-8").splitlines()
    return [(line, hooks.read_case(line, secret, phase)) for line in lines]


def _load_kernel() -> Kernel:
    kernel: object = getattr(importlib.import_module("submission"), "custom_kernel", None)
    if not callable(kernel):
        raise CholkitError("the submission defines no function custom_kernel")
    return kernel
