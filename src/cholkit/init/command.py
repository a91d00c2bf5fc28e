"""The `init` command."""

import os
import shlex
from contextlib import ExitStack
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.formats.boards import find_board
from cholkit.grade.problem import Problem
from cholkit.paths import MANIFEST, SUBMISSION, builtin_project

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
    "--kernel",
    type=click.Choice(["cuda", "triton"]),
    help="With --problem, the language of the kernel to edit.  [default: triton]",
)
@click.option(
    "--gpu", metavar="NAME", help="With --problem, the card.  [default: the board's first]"
)
@click.option(
    "--board",
    metavar="NAME",
    help=f"{DEFAULT_BOARD}, a small example and the default, or cholesky, cholkit's own sources "
    "to edit and tune. With --problem, a board that the clone lists for it.",
)
def init(
    directory: Path, folder: Path | None, kernel: str | None, gpu: str | None, board: str | None
) -> None:
    """Start a project that builds at once.

    DIR may exist already. No file is ever overwritten.
    """
    if folder:
        # Imported late, so that `cholkit --help` works without Jinja.
        from cholkit.init.starter import Starter

        problem, listed = Problem.load(folder), find_board(folder, board)
        starter = Starter(problem, listed, listed.gpu(gpu), kernel or "triton")
        _create(directory, starter.files(directory))
        for warning in starter.warnings():
            click.echo(f"warning: {warning}", err=True)
        started = f"Started a project for {listed.name} on {starter.gpu}; see its README.md."
    elif kernel or gpu:
        raise click.UsageError("--kernel and --gpu go with --problem")
    elif board not in (None, *READY_MADE):
        cause = f"{board!r} is not one of {', '.join(READY_MADE)}; any other needs --problem"
        raise click.BadParameter(cause, param_hint="'--board'")
    else:
        _create(directory, _sources(*READY_MADE[board or DEFAULT_BOARD]))
        started = "Started a project."
    place = shlex.quote(os.path.join(os.curdir, directory))
    click.echo(f"{started} To build it:\n  cd {place}\n  cholkit build")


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
