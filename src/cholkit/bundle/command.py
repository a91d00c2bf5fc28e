"""The `build` and `lint` commands."""

from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.files import write_atomically
from cholkit.paths import default_project

OUTPUT = "submission.py"


@click.command()
@click.argument("project_dir", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Where to write. Default: {OUTPUT} in PROJECT_DIR, or in the current directory. "
    "With a profile or an engine, a file named after them in build/.",
)
@click.option("--profile", metavar="NAME", help="A profile of submission.toml, such as `library`.")
@click.option("--engine", metavar="NAME", help="Only this engine, such as `triton`.")
@click.option("--check", is_flag=True, help="Write nothing; fail if the file is stale.")
def build(
    project_dir: Path | None,
    output: Path | None,
    profile: str | None,
    engine: str | None,
    check: bool,
) -> None:
    """Bundle a project into one file, by default for the leaderboard.

    PROJECT_DIR holds a submission.toml. The default is the current directory if it has one, and
    otherwise the built-in Cholesky project.
    """
    # Imported late, so that `cholkit --help` works without black and KernelGuard.
    from cholkit.bundle.build import bundle, is_current

    output = output or (project_dir or Path()) / _default_output(profile, engine)
    data = bundle(project_dir or default_project(), profile, engine)
    if is_current(output, data):
        click.echo(f"{output} is up to date")
    elif check:
        state = "stale" if output.exists() else "missing"
        raise CholkitError(f"{output} is {state}; build again without --check")
    else:
        write_atomically(output, data)
        click.echo(f"wrote {output}: {len(data.splitlines()):,} lines, {len(data):,} bytes")


def _default_output(profile: str | None, engine: str | None) -> Path:
    if profile is None and engine is None:
        return Path(OUTPUT)
    stem = profile or Path(OUTPUT).stem
    return Path("build", f"{stem}_{engine}.py" if engine else f"{stem}.py")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def lint(file: Path) -> None:
    """Check any submission against the leaderboard's rules."""
    from cholkit.bundle.rules import lint_file

    lint_file(file)
    click.echo(f"{file} meets the leaderboard's rules")
