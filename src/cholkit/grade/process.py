"""Runs one child process under a time limit, and reads its result pipe as the lines come."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

POLL_S = 0.05


@dataclass(frozen=True)
class Ending:
    """How a child ended, and what it printed."""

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
    read_end, write_end = os.pipe()
    with (
        open(read_end, "rb", buffering=0) as pipe,
        # Held open so that the pipe never reads as ended: only the child's exit ends the run.
        open(write_end, "wb"),
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        began = time.monotonic()
        lines = _LineReader(pipe, on_line)
        child = subprocess.Popen(
            command,
            cwd=folder,
            env={**environment, "POPCORN_FD": str(write_end)},
            pass_fds=[write_end],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        timed_out = interrupted = False
        try:
            while child.poll() is None and not timed_out:
                lines.read(POLL_S)
                timed_out = child.poll() is None and time.monotonic() - began > time_limit()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            # The whole group, because a compiler would outlive the Python that started it.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        while lines.read(0):
            pass
        seconds = time.monotonic() - began
        printed = (_read_log(log, folder) for log in (stdout, stderr))
        return Ending(child.returncode, timed_out, interrupted, seconds, *printed)


class _LineReader:
    def __init__(self, pipe: IO[bytes], on_line: Callable[[str], None]) -> None:
        self.pipe, self.on_line = pipe, on_line
        self.partial = b""

    def read(self, wait_s: float) -> bool:
        """Deliver the whole lines that arrive within `wait_s`, and say whether anything came."""
        if not select.select([self.pipe], [], [], wait_s)[0]:
            return False
        *lines, self.partial = (self.partial + self.pipe.read(1 << 16)).split(b"\n")
        for line in lines:
            self.on_line(line.decode(errors="replace"))
        return True


def _read_log(log: IO[bytes], folder: Path) -> str:
    """The log's text, without the temporary folder in its tracebacks."""
    log.seek(0)
    return log.read().decode(errors="replace").replace(f"{folder}{os.sep}", "")


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """The child has its own process group, so it would keep the GPU if only we were ended."""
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
