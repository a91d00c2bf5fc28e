"""Runs one child process under a time limit, and reads its result pipe as the lines come."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cholkit.children.output import LineReader, Log
from cholkit.children.start import supervised

POLL_S = 0.05
INTERRUPTED = 130  # A command's exit code.


@dataclass(frozen=True)
class Ending:
    """How a child ended, and the tail of what it printed."""

    exit_code: int  # Negative for a signal.
    timed_out: bool
    interrupted: bool
    seconds: float
    stdout: str
    stderr: str


def child_environment(changes: Mapping[str, str]) -> dict[str, str]:
    """Our environment, fitted to a child that runs staged files. An empty value unsets its key."""
    settings = {
        # Torch looks for ninja on PATH, and an environment that is not activated is not there.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONSAFEPATH": "",  # The staged files import each other.
        "PYTHONUNBUFFERED": "1",  # What was printed must survive a crash,
        "PYTHONFAULTHANDLER": "1",  # and a segmentation fault should name its line.
        **changes,
    }
    inherited = {key: value for key, value in os.environ.items() if key not in settings}
    return inherited | {key: value for key, value in settings.items() if value}


def run_child(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    time_limit: Callable[[], float],
    on_line: Callable[[str], None] = lambda line: None,
) -> Ending:
    """Run `command` with a pipe in POPCORN_FD. The limit is a function, since lines may move it."""
    logs = Log(), Log()
    with ExitStack() as stack:
        pipes = _Pipes(stack)
        results = pipes.open(LineReader(on_line).feed)
        began = time.monotonic()
        timed_out = interrupted = False
        exit_code: int = -signal.SIGKILL
        try:
            with supervised(
                command,
                cwd=folder,
                env={**environment, "POPCORN_FD": str(results)},
                pass_fds=[results],
                stdout=pipes.open(logs[0].feed),
                stderr=pipes.open(logs[1].feed),
            ) as child:
                while child.poll() is None and not timed_out:
                    pipes.read(POLL_S)
                    timed_out = child.poll() is None and time.monotonic() - began > time_limit()
            exit_code = child.returncode
        except KeyboardInterrupt:
            interrupted = True
        while pipes.read(0):
            pass
    seconds = time.monotonic() - began
    # Without the temporary folder in their tracebacks.
    printed = (log.text().replace(f"{folder}{os.sep}", "") for log in logs)
    return Ending(exit_code, timed_out, interrupted, seconds, *printed)


class _Pipes:
    """Pipes from a child. We hold both ends, so none reads as ended: only its exit ends the run."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._readers: dict[int, Callable[[bytes], None]] = {}

    def open(self, reader: Callable[[bytes], None]) -> int:
        """The end that the child writes to."""
        read_end, write_end = os.pipe()
        self._stack.callback(os.close, read_end)
        self._stack.callback(os.close, write_end)
        self._readers[read_end] = reader
        return write_end

    def read(self, wait_s: float) -> bool:
        """Deliver what arrives within `wait_s`, and say whether anything came."""
        ready = select.select(list(self._readers), [], [], wait_s)[0]
        for read_end in ready:
            self._readers[read_end](os.read(read_end, 1 << 16))
        return bool(ready)


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """So that a run that is told to end keeps its finished results, as after Ctrl-C."""
    previous = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) == signal.SIG_DFL  # Leave nohup's choice alone.
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
