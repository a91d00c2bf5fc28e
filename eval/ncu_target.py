"""What Nsight Compute runs: `python ncu_target.py SPECFILE` shows it one call for each case.

It sends no results, since a descriptor may not survive the profiler's launcher.
"""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from devices import Device, find_device
from popcorn_io import Case, read_cases, take_secret
from profile_case import warm_up
from stress_inputs import STRESS_FAMILIES, generate_stress_input
from timing import Kernel


def show_calls(kernel: Kernel, cases: Sequence[Case], device: Device) -> None:
    cuda: Any = torch.cuda  # These functions have no annotations.
    for case in cases:
        matrix = generate_stress_input(case.spec)
        cuda.empty_cache()  # Before it replays a launch, the profiler saves all allocated memory.
        warm_up(kernel, matrix, device)
        with cuda.profiler.profile():
            # The report is one list of launches. This one, `spin_kernel`, opens each case there.
            cuda._sleep(1)
            kernel(matrix)
            device.synchronize()


def main(spec_file: Path) -> None:
    cases = read_cases(spec_file, take_secret(), STRESS_FAMILIES)
    show_calls(importlib.import_module("submission").custom_kernel, cases, find_device())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
