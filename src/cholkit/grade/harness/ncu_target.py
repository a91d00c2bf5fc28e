"""What Nsight Compute runs for any board: given a spec file, it shows one call for each case.

It sends no results, since a descriptor may not survive the profiler's launcher.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from cholkit.grade.board import Board, Kernel, read_cases
from cholkit.grade.harness.devices import Device, find_device
from cholkit.grade.harness.pipe import take_secret
from cholkit.grade.harness.rows import load_kernel
from cholkit.grade.harness.trials import warm_up


def show_calls(kernel: Kernel, inputs: Iterable[Any], device: Device) -> None:
    cuda: Any = torch.cuda  # These functions have no annotations.
    for data in inputs:
        cuda.empty_cache()  # Before it replays a launch, the profiler saves all allocated memory.
        warm_up(kernel, data, device)
        with cuda.profiler.profile():
            # The report is one list of launches. This one, `spin_kernel`, opens each case there.
            cuda._sleep(1)
            kernel(data)
            device.synchronize()


def main(spec_file: Path) -> None:
    cases = read_cases(spec_file, take_secret())
    board = Board.load(find_device())
    show_calls(load_kernel(), map(board.make_input, cases), board.device)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
