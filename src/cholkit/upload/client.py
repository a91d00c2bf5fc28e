"""Running popcorn-cli, once."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cholkit.children.start import supervised
from cholkit.errors import CholkitError

# Never its alias `popcorn`, which is also the name of an unrelated package on PyPI.
CLIENT = "popcorn-cli"
INSTALL = f"install it from https://github.com/gpu-mode/{CLIENT} and put it on PATH"
REGISTER = f"run `{CLIENT} register github` (or `discord`)"
# The server's filter on file names refuses some innocent ones.
UPLOAD_NAME = "submission.py"

_ACCEPTED = re.compile(r"Submission (\d+) accepted")
_ERROR_MARK = "Application error: "


@dataclass(frozen=True)
class Request:
    leaderboard: str
    gpu: str
    mode: str

    def command(self) -> list[str]:
        options = ["--leaderboard", self.leaderboard, "--gpu", self.gpu, "--mode", self.mode]
        return [CLIENT, "submit", UPLOAD_NAME, *options, "--no-tui"]


@dataclass
class Reply:
    """What one run of the client left behind."""

    status: int | None = None  # None when the user interrupted it
    output: str = ""
    submission_id: str | None = None
    error: list[str] = field(default_factory=list)


def upload(request: Request, data: bytes, progress: Callable[[str], None]) -> Reply:
    """Send `data` from a private copy, so that a rebuild meanwhile cannot change what is sent."""
    client = shutil.which(CLIENT)
    if client is None:
        raise CholkitError(f"{CLIENT} was not found; {INSTALL}")
    command = [os.path.abspath(client), *request.command()[1:]]
    try:
        with tempfile.TemporaryDirectory(prefix="cholkit-") as folder:
            Path(folder, UPLOAD_NAME).write_bytes(data)
            return _run(command, folder, progress)
    except OSError as error:
        raise CholkitError(f"cannot run {client}: {error.strerror}") from None


def _run(command: list[str], folder: str, progress: Callable[[str], None]) -> Reply:
    reply = Reply()
    # Stdout goes to a file: a second pipe could fill while we wait on the first.
    with tempfile.TemporaryFile() as output:
        with suppress(KeyboardInterrupt):
            with supervised(
                command,
                cwd=folder,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process:
                _follow(process.stderr or (), reply, progress)
                process.wait()
            reply.status = process.returncode
        output.seek(0)
        reply.output = output.read().decode(errors="replace")
    return reply


def _follow(lines: Iterable[str], reply: Reply, progress: Callable[[str], None]) -> None:
    """Pass the client's progress on, and hold back its closing error for us to explain."""
    for line in lines:
        if reply.error or line.startswith(_ERROR_MARK):
            reply.error.append(line.removeprefix(_ERROR_MARK))
            continue
        if accepted := _ACCEPTED.match(line):
            reply.submission_id = accepted[1]
        progress(line.rstrip("\n"))
