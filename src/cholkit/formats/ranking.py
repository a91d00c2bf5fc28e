"""A board's rule for turning the times of its cases into one score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean, geometric_mean


@dataclass(frozen=True)
class Time:
    mean_ns: float
    err_ns: float = 0.0  # The standard error, where it is known.


class Ranking(StrEnum):
    """The values of `ranking_by` in a `task.yml`."""

    LAST = "last"
    MEAN = "mean"
    GEOM = "geom"

    @property
    def caption(self) -> str:
        return {"last": "last case", "mean": "mean", "geom": "geometric mean"}[self]

    def score(self, times: Sequence[Time | None]) -> Time | None:
        """None unless every case has a time: a mean of the survivors would flatter a failed run."""
        known = [time for time in times if time]
        if not 0 < len(known) == len(times):
            return None
        if self is Ranking.LAST:
            return known[-1]
        means = [time.mean_ns for time in known]
        if self is Ranking.MEAN:
            return Time(fmean(means), math.hypot(*(time.err_ns for time in known)) / len(known))
        score = geometric_mean(means)
        relative = math.hypot(*(time.err_ns / time.mean_ns for time in known)) / len(known)
        return Time(score, score * relative)
