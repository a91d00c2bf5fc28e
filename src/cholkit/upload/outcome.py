"""What became of an upload: the verdict for its user, and the run for the history."""

from dataclasses import dataclass
from typing import Any

from cholkit.formats import results
from cholkit.formats.cases import ALL_CASES
from cholkit.formats.ranking import Ranking
from cholkit.formats.results import Phase, Row, Status
from cholkit.upload.client import Reply, Request
from cholkit.upload.failures import Failure, Kind, explain, judge
from cholkit.upload.local import read_local_result
from cholkit.upload.result import Result, Run, read_profile_result, read_result


@dataclass(frozen=True)
class Outcome:
    request: Request
    submission_id: str | None
    result: Result | None
    failure: Failure | None

    @classmethod
    def of(cls, request: Request, reply: Reply) -> "Outcome":
        result = _read(request, reply) if reply.status == 0 else None
        if result is None:
            return cls(request, reply.submission_id, None, explain(request, reply))
        submission_id = result.submission_id or reply.submission_id
        return cls(request, submission_id, result, judge(request, result))

    @property
    def was_refused(self) -> bool:
        return self.failure is not None and self.failure.kind is Kind.REFUSED

    def to_document(self) -> dict[str, Any]:
        """The keys of `submit --json` that the client's reply decides."""
        runs = [
            {"mode": run.mode, "secret": run.secret, "passed": run.passed, "score_ns": run.score_ns}
            | {"error": run.error, "cases": list(map(_case_document, run.rows))}
            for run in (self.result.runs if self.result else [])
        ]
        outcome = self.failure.kind.value if self.failure else "passed"
        return {"outcome": outcome, "submission_id": self.submission_id, "runs": runs}

    def as_run(self, name: str, source: bytes) -> results.Run:
        """In the grader's form, which `history` and `compare` read."""
        request, result, failure = self.request, self.result, self.failure
        phases = [_phase(run) for run in result.runs] if result else []
        if failure and all(phase.passed for phase in phases):
            phases.append(Phase(name="upload", error=failure.message))
        return results.Run(
            submission=name,
            mode=request.mode,
            seed=None,
            quick=False,
            problem=request.leaderboard,
            ranking_by=result.ranking if result else Ranking.GEOM,
            device=request.gpu,
            interrupted=failure is not None and failure.kind is Kind.UNKNOWN,
            phases=phases,
            source=source,
        )


def _case_document(row: Row) -> dict[str, Any]:
    return {key: getattr(row, key) for key in ("case", "status", "message", "mean_ns", "err_ns")}


def _read(request: Request, reply: Reply) -> Result | None:
    if request.mode == "profile":
        return read_profile_result(reply.output)
    return (read_local_result if request.is_local else read_result)(reply.output, request.mode)


def _phase(run: Run) -> Phase:
    rows = list(run.rows)
    if not rows and run.passed and run.score_ns:
        rows = [Row(case=ALL_CASES, status=Status.PASS, mean_ns=run.score_ns)]
    error = "missing from the result" if run.passed is None else run.error
    return Phase(name=run.name, rows=rows, passed=run.passed is True, error=error)
