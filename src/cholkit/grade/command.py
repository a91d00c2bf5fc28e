"""`cholkit eval`, which is also `python eval/run.py`."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.grade.comparison import has_times, line_up, name_runs
from cholkit.grade.comparison_table import print_comparison
from cholkit.grade.outputs import check_plot, check_writable, plot_option, write_plot
from cholkit.grade.problem import Case, Problem, Shape
from cholkit.grade.process import termination_as_interrupt
from cholkit.grade.profile.ncu_phase import DEFAULT_LAUNCH_COUNT
from cholkit.grade.report import Report
from cholkit.grade.results import TIMED, Run
from cholkit.grade.run import PHASES, Request, grade
from cholkit.grade.saved import save_runs
from cholkit.grade.stress_plan import parse_case_name
from cholkit.grade.submissions import check_for_cholesky, default_submission
from cholkit.paths import builtin_project
from cholkit.staleness import refresh

# Mixed with a case's seed, a larger secret could overflow the generator's 64 bits.
MAX_SEED = 2**32 - 1
MAX_LAUNCH_COUNT = 10**6
INTERRUPTED = 130


def _parse_shapes(_context: object, _option: object, texts: tuple[str, ...]) -> list[Shape]:
    shapes = []
    for text in texts:
        match = re.fullmatch(r"([1-9][0-9]*)[xX]([1-9][0-9]*)", text)
        if not match:
            raise click.BadParameter(f"{text!r} is not two positive numbers, such as 64x256")
        shapes.append((int(match[1]), int(match[2])))
    return shapes


shape_option = partial(
    click.option, "--shape", "shapes", metavar="BxN", multiple=True, callback=_parse_shapes
)


def _parse_cases(_context: object, _option: object, names: tuple[str, ...]) -> list[Case]:
    try:
        return [parse_case_name(name) for name in names]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("eval")
@click.argument("mode", type=click.Choice(list(PHASES)), required=False)
@click.option(
    "--submission",
    "submissions",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The file to grade. Repeat it to compare files.  "
    "[default: ./submission.py, else the problem's own; rebuilt if stale]",
)
@click.option(
    "--problem",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Another board's problem folder, with its task.yml.  [default: Cholesky]",
)
@shape_option(help="Run only this batch and size. May be repeated.")
@click.option(
    "--case",
    "cases",
    metavar="BxN:FAMILY:COND:SEED",
    multiple=True,
    callback=_parse_cases,
    help="Run only this case of stress or profile. May be repeated.",
)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), metavar="N", help="The secret seed.")
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results to this file, pass or fail.",
)
@plot_option
@click.option("--quick", is_flag=True, help="Time each shape briefly, and check it once.")
@click.option("--ncu", is_flag=True, help="In profile, also run Nsight Compute on each call.")
@click.option(
    "--launch-count",
    type=click.IntRange(2, MAX_LAUNCH_COUNT),
    metavar="N",
    help=f"The most launches that --ncu measures in all.  [default: {DEFAULT_LAUNCH_COUNT}]",
)
def evaluate(
    mode: str | None,
    submissions: Sequence[Path],
    folder: Path | None,
    shapes: list[Shape],
    cases: list[Case],
    seed: int | None,
    json_file: Path | None,
    plot_file: Path | None,
    quick: bool,
    ncu: bool,
    launch_count: int | None,
) -> None:
    """Grade a submission with the leaderboard's inputs, checks and timing.

    The mode is test by default, and benchmark with --quick. Stress tries hard inputs, and validate
    a training loop. Profile lists the kernels of one call. Only test and stress run without a GPU.
    """
    mode = mode or ("benchmark" if quick else "test")
    names_problem = folder is not None
    folder = folder or builtin_project() / "eval"
    board = _board_name(folder)
    _check_selection(mode, shapes, cases)
    launches = _ncu_launches(mode, ncu, launch_count)
    if board is not None and (quick or mode not in ("test", *TIMED)):
        feature = "--quick" if quick else mode
        raise click.UsageError(f"{feature} is part of cholkit's own problem, and not of {board}")
    try:
        problem = Problem.load(folder)
        if find_spec("torch") is None:
            raise CholkitError(f"grading needs torch: run `{sys.executable} -m pip install torch`")
        home = builtin_project() if board is None else folder
        is_named = bool(submissions)
        submissions = submissions or [default_submission(home)]
        for path in submissions:
            refresh(path, is_named)
        if not names_problem:
            check_for_cholesky(submissions)
        _check_outputs(mode, submissions, json_file, plot_file)
        requests = [
            Request(path, mode, shapes, seed, quick, cases, board, launches) for path in submissions
        ]
        runs = _grade_in_turn(problem, requests, json_file)
        _conclude(runs, plot_file)
    except (CholkitError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if not all(run.passed for run in runs):
        sys.exit(INTERRUPTED if runs[-1].interrupted else 1)


def _grade_in_turn(
    problem: Problem, requests: Sequence[Request], json_file: Path | None
) -> list[Run]:
    """A file that fails does not stop the next. An interrupt does."""
    runs = []
    for request in requests:
        with termination_as_interrupt():
            runs.append(grade(problem, request, Report(_program())))
        if json_file:
            save_runs(json_file, runs, several=len(requests) > 1)
        if runs[-1].interrupted:
            break
    return runs


def _conclude(runs: Sequence[Run], plot_file: Path | None) -> None:
    entries = name_runs(runs)
    comparison = line_up(entries) if any(map(has_times, runs)) else None
    if len(runs) > 1:
        click.echo()
        if comparison:
            print_comparison(comparison)
        else:
            for entry in entries:
                click.echo(f"{entry.name}: {'passed' if entry.run.passed else 'FAILED'}")
    if plot_file and comparison:
        write_plot(comparison, plot_file)
    elif plot_file:
        click.echo(f"no case was timed, so {plot_file} was not written", err=True)


def _board_name(folder: Path) -> str | None:
    """None for cholkit's own problem, by whatever path it was named."""
    folder = folder.resolve()
    return None if folder == (builtin_project() / "eval").resolve() else folder.name


def _check_selection(mode: str, shapes: list[Shape], cases: list[Case]) -> None:
    if cases and (mode not in ("stress", "profile") or shapes):
        raise click.UsageError("--case goes with the mode stress or profile, and without --shape")
    if mode == "validate" and any(n.bit_count() != 1 for _, n in shapes):
        raise click.UsageError("validate needs the n of --shape to be a power of two")


def _ncu_launches(mode: str, ncu: bool, launch_count: int | None) -> int | None:
    if ncu and mode != "profile":
        raise click.UsageError("--ncu goes with the mode profile")
    if launch_count and not ncu:
        raise click.UsageError("--launch-count goes with --ncu")
    return (launch_count or DEFAULT_LAUNCH_COUNT) if ncu else None


def _program() -> list[str]:
    """The words that started this command."""
    context = click.get_current_context()
    return context.command_path.split() if context.parent else [sys.executable, sys.argv[0]]


def _check_outputs(
    mode: str, submissions: Sequence[Path], json_file: Path | None, plot_file: Path | None
) -> None:
    if plot_file:
        if mode not in TIMED:
            raise click.UsageError(f"--plot goes with {', '.join(TIMED)} or --quick")
        if json_file and json_file.resolve() == plot_file.resolve():
            raise click.UsageError("--json and --plot name the same file")
        check_plot(plot_file, submissions, "the submission")
    if json_file:
        check_writable("--json", json_file, submissions, "the submission")
