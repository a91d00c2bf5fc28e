"""`cholkit eval`, which is also `python eval/run.py`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import click

from cholkit.bundle.project import remembered_problem
from cholkit.errors import CholkitError
from cholkit.files import check_writable
from cholkit.formats.history import Runner
from cholkit.formats.results import TIMED, Run
from cholkit.grade.comparison import has_times, line_up, name_runs
from cholkit.grade.comparison_table import print_comparison
from cholkit.grade.machine import require_torch
from cholkit.grade.outputs import check_plot, plot_option, runs_json, write_plot, write_runs
from cholkit.grade.problem import Problem
from cholkit.grade.process import INTERRUPTED, termination_as_interrupt
from cholkit.grade.profile.ncu_phase import DEFAULT_LAUNCH_COUNT
from cholkit.grade.report import Report
from cholkit.grade.run import Request, grade
from cholkit.grade.selection import check_mode, plan_phases
from cholkit.grade.submissions import check_board, default_submission
from cholkit.history.recorder import Recorder
from cholkit.scripting import STDOUT
from cholkit.staleness import refresh
from cholkit.terminal import escape_controls, say

# Mixed with a case's seed, a larger secret could overflow the generator's 64 bits.
MAX_SEED = 2**32 - 1
MAX_LAUNCH_COUNT = 10**6


@click.command("eval")
@click.argument("mode", required=False)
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
    help="Another board's problem folder, with its task.yml.  "
    "[default: `problem` of ./submission.toml, else cholkit's own]",
)
@click.option(
    "--shape",
    "shape_texts",
    metavar="SHAPE",
    multiple=True,
    help="Run only this shape: a size for each axis, as in 16x512. May be repeated.",
)
@click.option(
    "--case",
    "case_texts",
    metavar="N|NAME",
    multiple=True,
    help="Run only the mode's Nth case, counted from 1, or a case by the name that a report "
    "gives it. May be repeated.",
)
@click.option(
    "--where",
    "where_texts",
    metavar="KEY=VALUE",
    multiple=True,
    help="Run only the cases that have this value. Repeat it for other keys, or further values.",
)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), metavar="N", help="The secret seed.")
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Also write the results to this file, pass or fail. `-` is stdout.",
)
@plot_option
@click.option("--quick", is_flag=True, help="Time every benchmark briefly, beside a baseline.")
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
    shape_texts: Sequence[str],
    case_texts: Sequence[str],
    where_texts: Sequence[str],
    seed: int | None,
    json_file: Path | None,
    plot_file: Path | None,
    quick: bool,
    ncu: bool,
    launch_count: int | None,
) -> None:
    """Grade a submission with the leaderboard's inputs, checks and timing.

    MODE is test, benchmark, leaderboard, profile or one that the problem declares: cholkit's own
    has stress and validate. The default is test, and benchmark with --quick.
    """
    mode = mode or ("benchmark" if quick else "test")
    launches = _ncu_launches(mode, ncu, launch_count)
    if is_piped := json_file == Path(STDOUT):
        json_file = None
    try:
        folder = folder or remembered_problem(Path())
        problem = Problem.load(folder) if folder else Problem.builtin()
        check_mode(problem, mode, quick)
        plan = plan_phases(problem, mode, quick, shape_texts, case_texts, where_texts)
        require_torch("grading")
        home = problem.declaration.home or problem.folder
        is_named = bool(submissions)
        submissions = submissions or [default_submission(home)]
        for path in submissions:
            refresh(path, is_named)
        if not folder:
            check_board(submissions, problem.declaration)
        _check_outputs(mode, submissions, json_file, plot_file)
        any_size = bool(shape_texts or case_texts)
        requests = [
            Request(path, mode, plan, any_size, seed, quick, launches) for path in submissions
        ]
        with redirect_stdout(sys.stderr) if is_piped else nullcontext():
            runs = _grade_in_turn(problem, requests, json_file, _program(folder))
            _conclude(problem, runs, plot_file)
    except (CholkitError, OSError) as error:
        raise click.ClickException(escape_controls(str(error))) from None
    if is_piped:
        click.echo(runs_json(runs, several=len(requests) > 1), nl=False)
    if not all(run.passed for run in runs):
        sys.exit(INTERRUPTED if runs[-1].interrupted else 1)


def _grade_in_turn(
    problem: Problem, requests: Sequence[Request], json_file: Path | None, program: Sequence[str]
) -> list[Run]:
    """A file that fails does not stop the next. An interrupt does."""
    runs = []
    for request in requests:
        recorder = Recorder(request.submission, Runner.EVAL, problem.declaration.board)
        with termination_as_interrupt():
            runs.append(grade(problem, request, Report(problem.declaration, program)))
        recorder.save(runs[-1])
        if json_file:
            write_runs(json_file, runs, several=len(requests) > 1)
        if runs[-1].interrupted:
            break
    return runs


def _conclude(problem: Problem, runs: Sequence[Run], plot_file: Path | None) -> None:
    entries = name_runs(runs, declaration=problem.declaration)
    comparison = line_up(entries) if any(map(has_times, runs)) else None
    if len(runs) > 1:
        say("")
        if comparison:
            print_comparison(comparison)
        else:
            for entry in entries:
                say(f"{entry.name}: {'passed' if entry.run.passed else 'FAILED'}")
    if plot_file and comparison:
        write_plot(comparison, plot_file)
    elif plot_file:
        say(f"no case was timed, so {plot_file} was not written", err=True)


def _ncu_launches(mode: str, ncu: bool, launch_count: int | None) -> int | None:
    if ncu and mode != "profile":
        raise click.UsageError("--ncu goes with the mode profile")
    if launch_count and not ncu:
        raise click.UsageError("--launch-count goes with --ncu")
    return (launch_count or DEFAULT_LAUNCH_COUNT) if ncu else None


def _program(folder: Path | None) -> list[str]:
    """The words that start this command for the same problem."""
    context = click.get_current_context()
    words = context.command_path.split() if context.parent else [sys.executable, sys.argv[0]]
    return [*words, "--problem", str(folder)] if folder else words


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
