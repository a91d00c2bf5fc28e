"""`python -m cholkit.grade.harness PHASE SPECFILE`, in the staged folder of any board.

It stands in for the board's evaluator in `profile`, and in the timed phases of `--quick`.
"""

import sys
from functools import partial
from pathlib import Path

import torch

from cholkit.errors import CholkitError
from cholkit.grade.board import Board, parse_case
from cholkit.grade.harness.devices import Device, find_device
from cholkit.grade.harness.pipe import Exit, Pipe, take_secret, with_pipe
from cholkit.grade.harness.rows import Fields, load_kernel, send_rows
from cholkit.grade.harness.trials import profile_case, time_case


def serve(phase: str, spec_file: Path, device: Device, pipe: Pipe) -> Exit:
    pipe.send("device", device.name)
    pipe.send("torch", torch.__version__)
    if not device.is_gpu:
        pipe.send("error", f"{phase} needs a GPU, and torch {torch.__version__} finds none")
        return Exit.CUDA_FAILURE
    secret = take_secret()
    try:
        board, kernel = Board.load(device), load_kernel()
    except CholkitError as error:
        pipe.send("error", error)
        return Exit.WRONG_RESULT

    def trial(line: str) -> Fields:
        case = parse_case(line, secret)
        if phase == "profile":
            return profile_case(board, kernel, case)
        return time_case(board, kernel, case, pipe)

    trials = [(line, partial(trial, line)) for line in spec_file.read_text("utf-8").splitlines()]
    return send_rows(pipe, "test" if phase == "profile" else "benchmark", trials, device)


if __name__ == "__main__":
    sys.exit(with_pipe(partial(serve, sys.argv[1], Path(sys.argv[2]), find_device())))
