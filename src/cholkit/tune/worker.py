"""The tuner's end of the child process that holds the GPU."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

from cholkit.children.output import log_excerpt
from cholkit.errors import CholkitError
from cholkit.grade.evaluators import harness_command
from cholkit.grade.machine import require_torch
from cholkit.grade.problem import Problem, link_workbench
from cholkit.grade.process import child_environment, run_child
from cholkit.grade.protocol import describe_exit

SCRIPT = "tune_worker.py"  # In a problem's folder: the harness, with hooks for tuning alone.
START_LIMIT_S = 600  # Starting may compile the CUDA engines.

Message = dict[str, Any]
# Yields each request with its time limit in seconds, and is sent the reply. Its first request is
# None, and the reply to that describes the card.
Dialogue = Generator[tuple[Message | None, float], Message, None]


def converse(problem: Problem, submission: Path, dialogue: Dialogue) -> None:
    """Hold one dialogue with one child. If the child hangs or dies, the last reply says so."""
    require_torch("tuning")
    with tempfile.TemporaryDirectory(prefix="cholkit-") as name:
        folder = Path(name).resolve()
        problem.stage(submission, folder)
        link_workbench(folder)
        program = harness_command(problem)
        if (problem.folder / SCRIPT).is_file():
            program = [sys.executable, shutil.copy(str(problem.folder / SCRIPT), str(folder))]
        os.mkfifo(folder / "requests")
        # Opened for reading too, so that neither side's `open` waits for the other.
        with open(folder / "requests", "r+b", buffering=0) as requests:
            exchange = _Exchange(dialogue, requests.fileno())
            command = [*program, "tune", "requests"]
            environment = child_environment({"TRITON_INTERPRET": ""})
            ending = run_child(command, folder, environment, exchange.time_limit, exchange.feed)
    if ending.interrupted:
        raise KeyboardInterrupt
    hang = f"no answer within {exchange.limit_s:g} s"
    cause = hang if ending.timed_out else f"the process {describe_exit(ending.exit_code)}"
    exchange.close(cause, ending.timed_out)
    if exchange.refusal:
        raise CholkitError(f"{exchange.refusal}\n{log_excerpt(ending.stderr)}".rstrip())


class _Exchange:
    def __init__(self, dialogue: Dialogue, requests: int) -> None:
        self._dialogue, self._requests = dialogue, requests
        self._began = self._asked = time.monotonic()
        _, self.limit_s = next(dialogue)
        self._is_over = False
        self.refusal: CholkitError | None = None

    def time_limit(self) -> float:
        """Counted from the child's start. A child that is no longer needed is ended at once."""
        return 0 if self._is_over else self._asked - self._began + self.limit_s

    def feed(self, line: str) -> None:
        if request := self._deliver(json.loads(line)):
            self._asked = time.monotonic()
            os.write(self._requests, json.dumps(request).encode() + b"\n")

    def close(self, cause: str, timed_out: bool) -> None:
        """Blame the child's end on the request that it left unanswered, if there is one."""
        self._deliver(
            {"error": cause, "spoilt": True, "timed_out": timed_out, "died": not timed_out}
        )

    def _deliver(self, reply: Message) -> Message | None:
        if self._is_over:
            return None
        try:
            request, self.limit_s = self._dialogue.send(reply)
            return request
        except StopIteration:
            pass
        except CholkitError as error:
            self.refusal = error  # Raised once the child's log can be read.
        self._is_over = True
        return None
