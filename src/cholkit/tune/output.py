"""Merges a run's winners into the table as it is now, which others may have changed meanwhile."""

from collections.abc import Collection, Mapping
from pathlib import Path

from cholkit.bundle.routes import CheckedTable
from cholkit.formats.cases import Shape, shape_text
from cholkit.formats.reading import read_text
from cholkit.paths import is_packaged
from cholkit.routing import Choice
from cholkit.stamp import origin
from cholkit.terminal import say
from cholkit.tune.search import Verdict
from cholkit.tune.store import lock_beside
from cholkit.tune.table import plan_routes, table_text, tuned_shapes
from cholkit.tune.tuner import Job, Start


class Output:
    def __init__(self, job: Job, named: Path | None) -> None:
        self._job, self._named = job, named
        self._at_first = self._named_contents()

    def write(
        self, start: Start, verdicts: Mapping[Shape, Verdict], tried: Collection[Shape]
    ) -> Path | None:
        """The table's path, if it was written. `tried` holds the shapes of other runs too."""
        card, tuned = start.card, start.tuned_table
        with lock_beside(self._named or self._job.project.default_output(card, tuned)):
            project = self._job.project.reread()
            if self._named and self._named_contents() not in (None, self._at_first):
                in_use, table = self._named, project.read_table(self._named)
            else:
                in_use, table = project.incumbent(card, tuned)
            winners = _winners(verdicts, start.table, table, in_use)
            path = self._named or project.default_output(card, tuned)
            # A copy where the library reads it would hide a later release's table.
            if not winners and (path.resolve() == in_use.resolve() or (tuned and not self._named)):
                say(f"no rival won, so {in_use} is unchanged")
                return None
            decided = {shape for shape, verdict in verdicts.items() if verdict.time}
            if path.resolve() == in_use.resolve():
                decided |= tuned_shapes(read_text(path), table.axes)
            shapes = {*self._job.landmarks, *tried, *decided}
            routes = plan_routes(table, winners, shapes, project.candidates, start.table)
            project.write_table(path, table_text(card, routes, table.axes, decided))
        self._advise(path, tuned)
        return path

    def _named_contents(self) -> bytes | None:
        return self._named.read_bytes() if self._named and self._named.is_file() else None

    def _advise(self, path: Path, tuned: Path | None) -> None:
        if tuned:
            is_read = path.resolve() == tuned.resolve()
            say(f"wrote {path}; programs read {'it' if is_read else tuned} as they start")
            return
        project = self._job.project
        advice = "build again" if project.is_bundled(path) else "put it among a project's routes"
        say(f"wrote {path}; {advice} to use it")
        if is_packaged(project.root):
            board = self._job.target.problem.declaration.board
            say(f"`cholkit init --board {board} DIR` makes one, with them in runtime/routes")


def _winners(
    verdicts: Mapping[Shape, Verdict], before: CheckedTable, now: CheckedTable, path: Path
) -> dict[Shape, Choice]:
    """Another run's winner has only spread to a shape, but a person may have a reason."""
    by_hand, winners = origin(path.read_bytes()).is_users, {}
    for shape, verdict in verdicts.items():
        routed = now.route(*shape).choice
        if not (verdict.winner and verdict.time) or verdict.winner == routed:
            continue
        if by_hand and routed != before.route(*shape).choice:
            rerun = f"a rerun times that against `{verdict.winner}`"
            say(f"{shape_text(shape)} keeps `{routed}`, saved in {path} meanwhile; {rerun}")
        else:
            winners[shape] = verdict.winner
    return winners
