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
from cholkit.terminal import say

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
    is_local: bool = False  # In the user's Modal account, and not on the board's server.
    arguments: tuple[str, ...] = ()  # The user's own, for the client.

    @property
    def may_write_files(self) -> bool:
        """A profile's reports, and a relative `--output`, go to the client's working directory."""
        return self.mode == "profile" or bool(self.arguments)

    def command(self, file: str = UPLOAD_NAME) -> list[str]:
        # A client without the hosted profiler refuses `--profile`, but takes `--mode profile`.
        mode = ["--profile"] if self.mode == "profile" else ["--mode", self.mode]
        local = ["--local"] if self.is_local else []
        options = ["--leaderboard", self.leaderboard, "--gpu", self.gpu, *mode, *local]
        return [CLIENT, "submit", file, *options, "--no-tui", *self.arguments]


@dataclass
class Reply:
    """What one run of the client left behind."""

    status: int | None = None  # None when the user interrupted it
    output: str = ""
    submission_id: str | None = None
    error: list[str] = field(default_factory=list)


def upload(request: Request, data: bytes, on_accepted: Callable[[str], None]) -> Reply:
    """Send `data` from a private copy, so that a rebuild meanwhile cannot change what is sent.

    `on_accepted` gets the submission's id before the user sees it.
    """
    client = shutil.which(CLIENT)
    if client is None:
        raise CholkitError(f"{CLIENT} was not found; {INSTALL}")
    try:
        with tempfile.TemporaryDirectory(prefix="cholkit-") as folder:
            copy = Path(folder, UPLOAD_NAME).absolute()
            copy.write_bytes(data)
            cwd, file = (os.curdir, str(copy)) if request.may_write_files else (folder, copy.name)
            return _run([os.path.abspath(client), *request.command(file)[1:]], cwd, on_accepted)
    except OSError as error:
        raise CholkitError(f"cannot run {client}: {error.strerror}") from None


def _run(command: list[str], folder: str, on_accepted: Callable[[str], None]) -> Reply:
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
                _follow(process.stderr or (), reply, on_accepted)
                process.wait()
            reply.status = process.returncode
        output.seek(0)
        reply.output = output.read().decode(errors="replace")
    return reply


def _follow(lines: Iterable[str], reply: Reply, on_accepted: Callable[[str], None]) -> None:
    """Pass the client's progress on, and hold back its closing error for us to explain."""
    for line in lines:
        if reply.error or line.startswith(_ERROR_MARK):
            reply.error.append(line.removeprefix(_ERROR_MARK))
            continue
        if accepted := _ACCEPTED.match(line):
            reply.submission_id = accepted[1]
            on_accepted(accepted[1])
        with suppress(OSError):  # The result is worth waiting for, even if the terminal is gone.
            say(line.rstrip("\n"), err=True)
