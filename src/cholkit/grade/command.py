"""`cholkit eval`, which is also `python eval/run.py`."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.grade.problem import Case, Problem, Shape
from cholkit.grade.report import Report
from cholkit.grade.run import PHASES, Request, grade
from cholkit.grade.stress_plan import parse_case_name
from cholkit.paths import builtin_project

# Mixed with a case's seed, a larger secret could overflow the generator's 64 bits.
MAX_SEED = 2**32 - 1
INTERRUPTED = 130


def _parse_shapes(_context: object, _option: object, texts: tuple[str, ...]) -> list[Shape]:
    shapes = []
    for text in texts:
        match = re.fullmatch(r"([1-9][0-9]*)[xX]([1-9][0-9]*)", text)
        if not match:
            raise click.BadParameter(f"{text!r} is not two positive numbers, such as 64x256")
        shapes.append((int(match[1]), int(match[2])))
    return shapes


def _parse_cases(_context: object, _option: object, names: tuple[str, ...]) -> list[Case]:
    try:
        return [parse_case_name(name) for name in names]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("eval")
@click.argument("mode", type=click.Choice(list(PHASES)), required=False)
@click.option(
    "--submission",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file to grade.  [default: ./submission.py, else cholkit's own]",
)
@click.option(
    "--shape",
    "shapes",
    metavar="BxN",
    multiple=True,
    callback=_parse_shapes,
    help="Run only this batch and size. May be repeated.",
)
@click.option(
    "--case",
    "cases",
    metavar="BxN:FAMILY:COND:SEED",
    multiple=True,
    callback=_parse_cases,
    help="Run only this case of stress. May be repeated.",
)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), metavar="N", help="The secret seed.")
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results to this file, pass or fail.",
)
@click.option("--quick", is_flag=True, help="Time each shape briefly, and check it once.")
def evaluate(
    mode: str | None,
    submission: Path | None,
    shapes: list[Shape],
    cases: list[Case],
    seed: int | None,
    json_file: Path | None,
    quick: bool,
) -> None:
    """Grade a submission with the leaderboard's inputs, checks and timing.

    The mode is test by default, and benchmark with --quick. Stress tries hard inputs, and validate
    a training loop. Only test and stress run without a GPU.
    """
    mode = mode or ("benchmark" if quick else "test")
    _check_selection(mode, shapes, cases)
    try:
        if find_spec("torch") is None:
            raise CholkitError(f"grading needs torch: run `{sys.executable} -m pip install torch`")
        request = Request(submission or _default_submission(), mode, shapes, seed, quick, cases)
        if json_file:
            _check_writable(json_file, request.submission)
        with _termination_as_interrupt():
            run = grade(Problem.load(builtin_project() / "eval"), request, Report(_program()))
        if json_file:
            json_file.write_text(run.to_json(), encoding="utf-8")
    except (CholkitError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if not run.passed:
        sys.exit(INTERRUPTED if run.interrupted else 1)


def _check_selection(mode: str, shapes: list[Shape], cases: list[Case]) -> None:
    if cases and (mode != "stress" or shapes):
        raise click.UsageError("--case goes with the mode stress, and without --shape")
    if mode == "validate" and any(n.bit_count() != 1 for _, n in shapes):
        raise click.UsageError("validate needs the n of --shape to be a power of two")


def _program() -> list[str]:
    """The words that started this command."""
    context = click.get_current_context()
    return context.command_path.split() if context.parent else [sys.executable, sys.argv[0]]


def _default_submission() -> Path:
    for path in (Path("submission.py"), builtin_project() / "submission.py"):
        if path.is_file():
            return path
    raise CholkitError("there is no submission.py: run `make submission`, or pass --submission")


def _check_writable(path: Path, submission: Path) -> None:
    """Fail now, and not after minutes of timing. An earlier result stays until it is replaced."""
    existed = path.exists()
    if existed and path.samefile(submission):
        raise CholkitError(f"--json would overwrite the submission, {path}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise CholkitError(f"cannot write {path}: {error.strerror}") from None
    if not existed:
        path.unlink()


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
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
