"""The `init` command."""

import os
import shlex
from contextlib import ExitStack
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.paths import MANIFEST, SUBMISSION, builtin_project

EXAMPLE = "examples/vectorsum_v2"
# By board: a folder of the built-in project, and the parts of it that are copied.
STARTERS = {
    "vectorsum_v2": (EXAMPLE, ["."]),
    "cholesky": (".", [MANIFEST, "task.py", "kernels_cu", "kernels_triton", "runtime"]),
}


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--board",
    type=click.Choice(list(STARTERS)),
    default="vectorsum_v2",
    show_default=True,
    help="A small example, or cholkit's own Cholesky sources to edit and tune.",
)
def init(directory: Path, board: str) -> None:
    """Start a project that builds at once.

    DIR may exist already. No file is ever overwritten.
    """
    files = {directory / name: data for name, data in _sources(*STARTERS[board]).items()}
    # The first build would replace an existing output, so that is in the way too.
    taken = [str(path) for path in (*files, directory / SUBMISSION) if os.path.lexists(path)]
    if taken:
        raise CholkitError(f"{', '.join(taken)} would be overwritten; choose another directory")
    _write_all_or_none(files)
    place = shlex.quote(os.path.join(os.curdir, directory))
    click.echo(f"Started a project. To build it:\n  cd {place}\n  cholkit build")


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
    """A starter's files, without anything that building or importing it leaves behind."""
    root = builtin_project() / folder
    paths = [path for part in parts for path in (root / part, *sorted((root / part).rglob("*")))]
    names = [path.relative_to(root) for path in paths if path.is_file()]
    return {
        name: (root / name).read_bytes()
        for name in names
        if name != Path(SUBMISSION) and "__pycache__" not in name.parts
    }
