"""Which file is graded, and whether it is meant for the problem."""

from collections.abc import Sequence
from pathlib import Path

from cholkit.bundle.directives import directives
from cholkit.errors import CholkitError
from cholkit.grade.declaration import Declaration
from cholkit.paths import MANIFEST, SUBMISSION


def default_submission(fallback_folder: Path) -> Path:
    if Path(SUBMISSION).is_file():
        return Path(SUBMISSION)
    # In a project, another file's pass would be taken for the project's own.
    if Path(MANIFEST).is_file():
        raise CholkitError(f"this project has no {SUBMISSION} yet: run `cholkit build`")
    if (fallback_folder / SUBMISSION).is_file():
        return fallback_folder / SUBMISSION
    raise CholkitError(f"there is no {SUBMISSION}: run `make submission`, or pass --submission")


def check_board(submissions: Sequence[Path], declaration: Declaration) -> None:
    for path in submissions:
        board = directives(path.read_bytes()).get("leaderboard")
        if board and not declaration.covers(board):
            raise CholkitError(
                f"{path} is for the {board} board, and not for {declaration.board}; "
                "name that board's folder of gpu-mode/reference-kernels with --problem"
            )
