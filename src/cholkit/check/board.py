"""Whether the board would take the file: its cards, its deadline and its way to the runner."""

import base64
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cholkit.card import ARCHITECTURES, capability_of
from cholkit.check.report import Finding
from cholkit.errors import CholkitError
from cholkit.formats.boards import Board, find_board

GITHUB_INPUT_LIMIT = 65_535  # Characters, for all of a workflow's inputs.
KNOWN_CARDS = ", ".join(name for each in ARCHITECTURES.values() for name in each.names)
_AMD_PREFIX = "MI"
_ON_GITHUB = ("NVIDIA", "B200_NEBIUS", _AMD_PREFIX)


def check_listing(
    leaderboard: str, gpu: str, folder: Path | None, is_upload: bool
) -> Iterator[Finding]:
    """`folder` is the problem's, in the clone that lists the boards."""
    board, cause = None, "no submission.toml names its `problem` in a clone of reference-kernels"
    try:
        board = find_board(folder, leaderboard) if folder else None
    except CholkitError as error:
        cause = str(error)
    if board:
        yield _listed(board, gpu, is_upload)
    elif capability_of(gpu) or gpu.upper().startswith(_AMD_PREFIX):
        subject = f"whether {leaderboard} is open on {gpu}"
        yield Finding(subject=subject, status="unchecked", message=cause)
    else:
        message = f"is no card of the leaderboard's; known cards: {KNOWN_CARDS}, and AMD's"
        yield Finding(subject=gpu, status="failed", message=message)


def _listed(board: Board, gpu: str, is_upload: bool) -> Finding:
    if gpu.lower() not in map(str.lower, board.gpus):
        message = f"has no card {gpu}; it has {', '.join(board.gpus)}"
        return Finding(subject=board.name, status="failed", message=message)
    if board.deadline and board.deadline < datetime.now(UTC):
        message = f"closed at {board.deadline:%Y-%m-%d %H:%M} UTC, by your clone of its problem"
        # A closed board's file can still be built and graded.
        return Finding(
            subject=board.name, status="failed" if is_upload else "warning", message=message
        )
    return Finding(subject=board.name, status="passed", message=f"is open on {gpu}")


def check_size(name: str, gpu: str, staged: Path, has_problem: bool) -> Iterator[Finding]:
    """Such a runner gets the file and the problem's as compressed JSON, in a workflow's input."""
    if not gpu.upper().startswith(_ON_GITHUB):
        return
    sources = {}
    for path in sorted(staged.iterdir()):
        with suppress(IsADirectoryError):
            sources[path.name] = path.read_text("utf-8", "replace")
    size = len(base64.b64encode(zlib.compress(json.dumps({"sources": sources}).encode())))
    company = "with" if has_problem else "without"
    message = (
        f"takes {size:,} of the {GITHUB_INPUT_LIMIT:,} characters that GitHub carries to {gpu}, "
        f"compressed and {company} the problem's files"
    )
    if size > GITHUB_INPUT_LIMIT:
        yield Finding(subject=name, status="failed", message=f"is too large: it {message}")
    else:
        yield Finding(subject=name, status="passed" if has_problem else "warning", message=message)
