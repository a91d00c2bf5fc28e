"""The child process: `python harness.py MODE SPECFILE`, with results on descriptor POPCORN_FD.

Two variables go beyond the board's protocol: CHOLKIT_QUICK asks for short timing, and
CHOLKIT_ANY_SIZE lifts the limits on size without a GPU.
"""

import os
import random
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import timing
import torch
import trials
from devices import Device, find_device
from inputs import FAMILIES
from popcorn_io import Case, read_cases
from profile_case import run_profile
from stress import run_stress
from stress_inputs import STRESS_FAMILIES
from trials import Fields
from validation import run_validation

from cholkit.errors import CholkitError
from cholkit.grade.harness.pipe import Exit, Pipe, take_secret, with_pipe
from cholkit.grade.harness.rows import load_kernel, off_the_clock, send_rows

# Triton's interpreter is slow, so without a GPU only small cases run, and only the smallest pay for
# the second call that exposes a reused buffer.
CPU_MAX_N = 256
CPU_SECOND_CALL_MAX_N = 32
CPU_STRESS_MAX_COLUMNS = 130  # Of all the matrices of a case.


@dataclass
class Harness:
    kernel: timing.Kernel
    device: Device
    pipe: Pipe
    rehearsed: bool = False

    @property
    def any_size(self) -> bool:
        return self.device.is_gpu or bool(os.environ.get("CHOLKIT_ANY_SIZE"))

    def test(self, case: Case) -> Fields:
        n = case.spec["n"]
        if n > CPU_MAX_N and not self.any_size:
            reason = f"without a GPU, n above {CPU_MAX_N} runs only when --shape or --case names it"
            return {"message": reason, "status": "skip"}
        second_call = self.any_size or n <= CPU_SECOND_CALL_MAX_N
        return trials.run_test(self.kernel, case.spec, self.device, second_call)

    def stress(self, case: Case) -> Fields:
        if case.spec["batch"] * case.spec["n"] > CPU_STRESS_MAX_COLUMNS and not self.any_size:
            limit = f"batch times n above {CPU_STRESS_MAX_COLUMNS}"
            reason = f"without a GPU, {limit} runs only when --shape or --case names it"
            return {"message": reason, "status": "skip"}
        return run_stress(self.kernel, case.spec, self.device)

    def validate(self, case: Case) -> Fields:
        return run_validation(self.kernel, case.spec, self.device)

    def profile(self, case: Case) -> Fields:
        return run_profile(self.kernel, sys.modules.get("submission"), case.spec, self.device)

    def benchmark(self, case: Case, plan: timing.Plan) -> Fields:
        if os.environ.get("CHOLKIT_QUICK"):
            plan = timing.QUICK
        inputs = trials.benchmark_inputs(case.spec)
        if not self.rehearsed:
            self.rehearsed = True
            trials.rehearse(self.kernel, inputs, self.device)
        fields = trials.run_benchmark(self.kernel, inputs, self.device, plan)
        with off_the_clock(self.pipe):
            baseline = trials.time_torch(inputs, self.device)
        return {**baseline, **fields}


@dataclass(frozen=True)
class Mode:
    prefix: str  # Of the protocol's keys.
    trial: Callable[[Harness, Case], Fields]
    needs_gpu: bool = True
    stops_at_failure: bool = False
    families: Collection[str] = tuple(FAMILIES)


MODES = {
    "test": Mode("test", Harness.test, needs_gpu=False),
    "benchmark": Mode("benchmark", partial(Harness.benchmark, plan=timing.BENCHMARK)),
    "leaderboard": Mode(
        "benchmark", partial(Harness.benchmark, plan=timing.RANKED), stops_at_failure=True
    ),
    "stress": Mode("test", Harness.stress, needs_gpu=False, families=STRESS_FAMILIES),
    "validate": Mode("test", Harness.validate),
    "profile": Mode("test", Harness.profile, families=STRESS_FAMILIES),
}


def run_cases(harness: Harness, mode: Mode, cases: Sequence[Case]) -> Exit:
    rows = [(case.line, partial(mode.trial, harness, case)) for case in cases]
    return send_rows(harness.pipe, mode.prefix, rows, harness.device, mode.stops_at_failure)


def serve(mode_name: str, spec_file: Path, device: Device, pipe: Pipe) -> Exit:
    pipe.send("device", device.name)
    pipe.send("torch", torch.__version__)
    mode = MODES[mode_name]
    if mode.needs_gpu and not device.is_gpu:
        pipe.send("error", f"{mode_name} needs a GPU, and torch {torch.__version__} finds none")
        return Exit.CUDA_FAILURE
    try:
        secret = take_secret()
        cases = read_cases(spec_file, secret, mode.families)
    except (OSError, ValueError) as error:
        pipe.send("error", f"cannot read the cases: {error}")
        return Exit.BAD_SPEC

    random.seed(secret or 42)
    torch.manual_seed(secret or 42)
    if not device.is_gpu:
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is first imported.
    try:
        kernel = load_kernel()
    except CholkitError as error:
        pipe.send("error", error)
        return Exit.WRONG_RESULT
    return run_cases(Harness(kernel, device, pipe), mode, cases)


def main(arguments: Sequence[str], device: Device) -> Exit:
    if len(arguments) != 2 or arguments[0] not in MODES:
        print(f"usage: harness.py {'|'.join(MODES)} SPECFILE", file=sys.stderr)
        return Exit.USAGE
    return with_pipe(partial(serve, arguments[0], Path(arguments[1]), device))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], find_device()))
