"""The one way in which cholkit starts another program."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

SUPERVISOR = Path(__file__).resolve().with_name("supervisor.py")


@contextmanager
def supervised(
    command: Sequence[str], pass_fds: Sequence[int] = (), **options: Any
) -> Iterator[subprocess.Popen[Any]]:
    """`Popen`, but the command and its descendants end with the block, or with this process.

    `returncode` is the command's own only after the block.
    """
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as reports:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", SUPERVISOR, str(theirs.fileno()), *command],
                pass_fds=[theirs.fileno(), *pass_fds],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Out of reach of a signal to our whole group.
                **options,
            )
        with process:
            try:
                if number := int(reports.readline() or 0):
                    raise OSError(number, os.strerror(number), command[0])
                yield process
            finally:
                with suppress(OSError):  # macOS objects once the other end is closed.
                    ours.shutdown(socket.SHUT_WR)
                process.wait()
        with suppress(ValueError):  # A supervisor that was killed reports nothing.
            process.returncode = int(reports.readline())
