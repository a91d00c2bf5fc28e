"""What Nsight Compute runs: `python ncu_target.py SPECFILE` shows it one call for each case.

It sends no results, since a descriptor may not survive the profiler's launcher.
"""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from devices import Device, find_device
from popcorn_io import Case, parse_case
from profile_case import profile_input, warm_up
from stress_inputs import STRESS_FAMILIES
from timing import Kernel


def show_calls(kernel: Kernel, cases: Sequence[Case], device: Device) -> None:
    cuda: Any = torch.cuda  # These functions have no annotations.
    for case in cases:
        matrix = profile_input(case.spec)
        cuda.empty_cache()  # Before it replays a launch, the profiler saves all allocated memory.
        warm_up(kernel, matrix, device)
        with cuda.profiler.profile():
            # The report is one list of launches. This one, `spin_kernel`, opens each case there.
            cuda._sleep(1)
            kernel(matrix)
            device.synchronize()


def main(spec_file: Path) -> None:
    secret_text = os.environ.pop("POPCORN_SEED", "")
    secret = int(secret_text) if secret_text else None
    lines = spec_file.read_text().splitlines()
    cases = [parse_case(line, secret, STRESS_FAMILIES) for line in lines]
    show_calls(importlib.import_module("submission").custom_kernel, cases, find_device())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
