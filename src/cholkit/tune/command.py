"""`cholkit tune`, which is also `python eval/tune.py`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cholkit.errors import CholkitError
from cholkit.grade.cases import Shape
from cholkit.grade.command import INTERRUPTED, shape_option
from cholkit.grade.outputs import check_writable
from cholkit.grade.problem import Problem
from cholkit.grade.process import termination_as_interrupt
from cholkit.grade.run import has_gpu_driver
from cholkit.grade.selection import read_shapes
from cholkit.paths import default_project, is_packaged
from cholkit.staleness import refresh
from cholkit.tune import report
from cholkit.tune.project import Project
from cholkit.tune.table import plan_routes, table_text
from cholkit.tune.tuner import Job, Tuner
from cholkit.tune.worker import Card

FILE = click.Path(dir_okay=False, path_type=Path)
RESULTS = Path("build", "tune.json")


@click.command()
@click.argument("project_dir", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--budget",
    type=click.IntRange(0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Start no trial after this long. The first compilation does not count.",
)
@shape_option(help="Tune only this shape. May be repeated.")
@click.option(
    "-o", "--output", type=FILE, help="Where to write the table.  [default: among the routes]"
)
@click.option(
    "--results", type=FILE, help=f"Where trials are kept for a rerun.  [default: {RESULTS}]"
)
@click.option("--submission", type=FILE, help="The project's build.  [default: its submission.py]")
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Discard a candidate whose trial takes longer.",
)
def tune(
    project_dir: Path | None,
    budget: int,
    shape_texts: Sequence[str],
    output: Path | None,
    results: Path | None,
    submission: Path | None,
    timeout: int,
) -> None:
    """Time the candidate engines on this GPU, and write its route table.

    PROJECT_DIR holds a submission.toml. The default is the current directory if it has one, and
    otherwise the built-in project. An interrupted run keeps its results.
    """
    try:
        problem = Problem.builtin()
        shapes = read_shapes(problem, "benchmark", shape_texts)
        project = Project.load(project_dir or default_project(), submission)
        results = results or project.home / RESULTS
        refresh(project.submission, is_named=submission is not None)
        if submission is None:
            project = project.built_for_tuning()
        _check_outputs(project, output, results)
        shapes = list(dict.fromkeys(shapes or _usual_shapes(project, problem)))
        status = _run(Tuner(Job(project, problem, shapes, results, budget, timeout)), output)
    except (CholkitError, OSError) as error:
        raise click.ClickException(str(error)) from None
    sys.exit(status)


def _usual_shapes(project: Project, problem: Problem) -> list[Shape]:
    ranked = [problem.declaration.axes.shape(case) for case in problem.benchmarks]
    return ranked + project.candidates.shapes


def _check_outputs(project: Project, output: Path | None, results: Path) -> None:
    if output:
        if output.resolve() == results.resolve():
            raise click.UsageError("--output and --results name the same file")
        check_writable("--output", output, project.inputs, "an input")
    check_writable("--results", results, project.inputs, "an input")


def _run(tuner: Tuner, output: Path | None) -> int:
    """Tune, write what was decided however the run ends, and return the exit status."""
    if has_gpu_driver():
        report.say("starting; this compiles the CUDA engines unless they are cached")
    try:
        with termination_as_interrupt():
            tuner.run()
    except KeyboardInterrupt:
        report.say("interrupted")
        return INTERRUPTED
    finally:
        if tuner.card:
            tuner.stop()
            _conclude(tuner, tuner.card, output)
    return int(any(verdict.winner is None for verdict in tuner.verdicts.values()))


def _conclude(tuner: Tuner, card: Card, output: Path | None) -> None:
    job, project = tuner.job, tuner.job.project
    report.summarize(job.shapes, tuner.verdicts, tuner.skipped)
    if unreached := len(job.shapes) - len(tuner.verdicts) - len(tuner.skipped):
        click.echo(f"shapes not reached: {unreached}; they keep their routes, and a rerun goes on")

    output, in_use = output or project.default_output(card), project.table_in_use(card)
    incumbent = project.tables[in_use]
    winners = {
        shape: verdict.winner
        for shape, verdict in tuner.verdicts.items()
        if verdict.winner and verdict.winner != incumbent.route(*shape).choice
    }
    if not winners and output.resolve() == in_use.resolve():
        click.echo(f"no rival won, so {output} is unchanged")
        return
    shapes = {*job.shapes, *_usual_shapes(project, job.problem)}
    routes = plan_routes(incumbent, winners, shapes, project.candidates)
    project.write_table(output, table_text(card, routes))
    advice = "build again" if project.is_bundled(output) else "put it among a project's routes"
    click.echo(f"wrote {output}; {advice} to use it")
    if is_packaged(project.root):
        board = job.problem.declaration.board
        click.echo(f"`cholkit init --board {board} DIR` makes one, with them in runtime/routes")
