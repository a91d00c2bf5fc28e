"""The `init` command."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.formats.boards import Unlisted, find_board
from cholkit.formats.manifest import NAME
from cholkit.grade.problem import Problem
from cholkit.init.starter import Starter
from cholkit.init.templates import path_from, render
from cholkit.paths import MANIFEST, SUBMISSION, builtin_project
from cholkit.terminal import note, say, warn

EXAMPLE = "examples/vectorsum_v2"
DEFAULT_BOARD = "vectorsum_v2"
# By board: a folder of the built-in project, and the parts of it that are copied.
READY_MADE = {
    DEFAULT_BOARD: (EXAMPLE, ["."]),
    "cholesky": (".", [MANIFEST, "task.py", "kernels_cu", "kernels_triton", "runtime"]),
}


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--problem",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A problem's folder in a clone of gpu-mode/reference-kernels.",
)
@click.option(
    "--from",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An entry of yours, to make into a project. It is read, and never run.",
)
@click.option(
    "--kernel",
    type=click.Choice(["cuda", "cute", "triton"]),
    help="With --problem, the language of the kernel to edit.  [default: triton]",
)
@click.option(
    "--gpu",
    metavar="NAME",
    help="With --problem or --from, the card.  [default: the entry's, or the board's first]",
)
@click.option(
    "--board",
    metavar="NAME",
    help=f"{DEFAULT_BOARD}, a small example and the default, or cholesky, cholkit's own sources "
    "to edit and tune. With --problem, a board that the clone lists for it. With --from, the "
    "entry's board.",
)
def init(
    directory: Path,
    folder: Path | None,
    file: Path | None,
    kernel: str | None,
    gpu: str | None,
    board: str | None,
) -> None:
    """Start a project that builds at once.

    DIR may exist already. No file is ever overwritten.
    """
    if file and kernel:
        raise click.UsageError("--kernel does not go with --from, whose entry has its kernels")
    if file:
        started = _from_entry(directory, file, folder, board, gpu)
    elif folder:
        started = _from_problem(directory, folder, board, gpu, kernel or "triton")
    elif kernel or gpu:
        raise click.UsageError("--kernel goes with --problem, and --gpu with that or --from")
    else:
        started = _ready_made(directory, board or DEFAULT_BOARD)
    place = shlex.quote(os.path.join(os.curdir, directory))
    say(f"Started a project for {started}; see its README.md. To build it:")
    say(f"  cd {place}\n  cholkit build")


def _from_problem(
    directory: Path, folder: Path, board: str | None, gpu: str | None, kernel: str
) -> str:
    problem, listed = Problem.load(folder), find_board(folder, board)
    starter = Starter(problem, listed, listed.gpu(gpu), kernel)
    _create(directory, starter.files(directory))
    for warning in starter.warnings():
        warn(warning)
    return f"{listed.name} on {starter.gpu}"


def _from_entry(
    directory: Path, file: Path, folder: Path | None, board: str | None, gpu: str | None
) -> str:
    from cholkit.init.imported import ImportedEntry  # Late: it loads the bundler.

    entry = ImportedEntry(file)
    own_board = None if board else entry.directives.get("leaderboard")
    own_gpu = None if gpu else entry.directives.get("gpu")
    board, gpu = (board or own_board or "").lower() or None, gpu or own_gpu
    if folder:
        with _blaming(file, own_board, "--board"):
            listed = find_board(folder, board)
        with _blaming(file, own_gpu, "--gpu"):
            board, gpu = listed.name, listed.gpu(gpu)
    if not (board and gpu):
        lacking = [option for option, name in (("--board", board), ("--gpu", gpu)) if not name]
        remedy = f"give {' and '.join(lacking)}, or --problem"
        raise CholkitError(f"{file} does not name its board and card in #!POPCORN lines; {remedy}")
    for name in (board, gpu):
        if not NAME.fullmatch(name):
            raise CholkitError(f"{name!r} cannot name a board or a card; use --board or --gpu")
    problem = folder and path_from(directory, folder)
    own = render(["imported"], entry=entry, board=board, gpu=gpu, folder=problem)
    _create(directory, own | entry.files)
    for line, text in entry.notes:
        note(f"{file}:{line}: {text}")
    return f"{board} on {gpu}"


@contextmanager
def _blaming(file: Path, own_name: str | None, option: str) -> Iterator[None]:
    """Its user never typed a name that came from the entry."""
    try:
        yield
    except Unlisted as error:
        if own_name is None:
            raise
        origin = f"a #!POPCORN line of {file} asks for that, and {option} overrides it"
        raise CholkitError(f"{error}; {origin}") from None


def _ready_made(directory: Path, board: str) -> str:
    if board not in READY_MADE:
        cause = f"{board!r} is not one of {', '.join(READY_MADE)}; any other needs --problem"
        raise click.BadParameter(cause, param_hint="'--board'")
    # An example has its own README and .gitignore, but cholkit's are about the whole repository.
    written = render([board]) if board == "cholesky" else {}
    _create(directory, written | _sources(*READY_MADE[board]))
    return board


def _create(directory: Path, sources: dict[Path, bytes]) -> None:
    files = {directory / name: data for name, data in sources.items()}
    # The first build would replace an existing output, so that is in the way too.
    taken = [str(path) for path in (*files, directory / SUBMISSION) if os.path.lexists(path)]
    if taken:
        raise CholkitError(f"{', '.join(taken)} would be overwritten; choose another directory")
    _write_all_or_none(files)


def _write_all_or_none(files: dict[Path, bytes]) -> None:
    """A file that a failure left behind would block a second try."""
    with ExitStack() as undo:
        try:
            for path, data in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    undo.callback(path.unlink)
                    file.write(data)
        except OSError as error:
            raise CholkitError(f"cannot write {error.filename or path}: {error.strerror}") from None
        undo.pop_all()


def _sources(folder: str, parts: list[str]) -> dict[Path, bytes]:
    """A ready-made project's files, without what building or importing it leaves behind."""
    root = builtin_project() / folder
    paths = [path for part in parts for path in (root / part, *sorted((root / part).rglob("*")))]
    names = [path.relative_to(root) for path in paths if path.is_file()]
    return {
        name: (root / name).read_bytes()
        for name in names
        if name != Path(SUBMISSION) and not {"__pycache__", ".cholkit"} & set(name.parts)
    }
