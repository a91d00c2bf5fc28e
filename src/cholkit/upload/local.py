"""The result of `popcorn-cli submit --local`. It is only text, and a failure exits with 0 too."""

import re

from cholkit.formats.ranking import Ranking
from cholkit.formats.results import Status
from cholkit.upload.result import PHASES, Result, Run
from cholkit.upload.rows import read_rows

_HEADINGS = dict(zip(("Tests", "Benchmarks", "Ranked benchmarks"), PHASES, strict=True))
_REPORT = re.compile(
    r"Local Modal result for [^\n]*(?P<sections>.*?)"
    r"(?:\n\nLocal (?P<rule>last|mean|geom) score: (?P<score>[0-9]+(?:\.[0-9]+)?) s)?"
    r"\n\nSources: [^\n]*\s*\Z",
    re.DOTALL,
)


def read_local_result(output: str, mode: str) -> Result | None:
    """Every run that `mode` calls for; none is secret. None without a finished report."""
    report = _REPORT.search(output)
    if report is None:
        return None
    _, *parts = re.split(rf"\n\n({'|'.join(_HEADINGS)})\n", report["sections"])
    sections = {_HEADINGS[name]: text for name, text in zip(parts[::2], parts[1::2], strict=True)}
    score = float(report["score"]) if report["score"] else None
    runs = [
        _run(phase, sections.get(phase), score if phase == "leaderboard" else None)
        for phase in (PHASES if mode == "leaderboard" else [mode])
    ]
    return Result(None, runs, output.strip(), Ranking(report["rule"] or Ranking.GEOM))


def _run(phase: str, text: str | None, score: float | None) -> Run:
    if text is None:
        return Run(phase, secret=False, passed=None)
    if text.startswith(("Compilation failed:", "Execution failed:")):
        return Run(phase, secret=False, passed=False, error=text)
    rows = read_rows(text)
    passed = bool(rows) and all(row.status is Status.PASS for row in rows)
    return Run(phase, secret=False, passed=passed, score=score, rows=rows)
