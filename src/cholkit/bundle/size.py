"""The limit on a build's sources, applied as they are read and before any slow step."""

from collections import Counter

from cholkit.errors import Location, SourceError

MAX_BYTES = 1_000_000  # The leaderboard's.
# For any other file. It stops a template or a chain of includes that grows without bound.
MAX_LIBRARY_BYTES = 20 * MAX_BYTES


class SizeLimit:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._shares: Counter[str] = Counter()
        self._total = 0

    def add(self, source: str, size: int) -> None:
        """Count bytes that go into the file."""
        self._shares[source] += size
        self._total += size
        if self._total > self.limit:
            raise self._refusal(self._shares.most_common(1)[0][0])

    def check(self, source: str, size: int) -> None:
        """Refuse a source that is too large by itself, without counting it."""
        if size > self.limit:
            raise self._refusal(source)

    def _refusal(self, largest: str) -> SourceError:
        cause = f"the sources come to more than the limit of {self.limit:,} bytes"
        return SourceError(Location(largest), f"{cause}, and this is the largest so far")
