"""The outcomes of the Triton and CuTe kernels that one call of the file launches."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from cholkit.check.child.journal import Journal
from cholkit.check.report import Kernel
from cholkit.check.sites import Kind, Site

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass
class Outcome:
    kernels: dict[object, Kernel] = field(default_factory=dict)
    errors: list[BaseException] = field(default_factory=list)


class Launches:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.outcomes: dict[tuple[str, str], Outcome] = defaultdict(
            Outcome
        )  # By name and compiler.
        self.reported: set[str] = set()
        self.repeats = True  # Whether a kernel that has been reported is compiled again.
        self._reached: set[Site] = set()

    def reach(self, kind: Kind, test: Callable[[Site], bool]) -> None:
        """These sites are covered once they are reported, which a crash would prevent."""
        self._reached |= {site for site in self.journal.pending(kind) if test(site)}

    def report(self, occasion: str, raised: BaseException | None) -> bool:
        """Returns whether `raised`, which ended the call, is accounted for."""
        journal, gpu, is_known = self.journal, self.journal.request.gpu, False
        for (name, compiler), outcome in self.outcomes.items():
            is_fatal = any(error is raised for error in outcome.errors)
            is_known |= is_fatal
            how = f"for {gpu} ({compiler}, {occasion})"
            if is_fatal or (outcome.errors and not outcome.kernels):
                error = raised if raised and is_fatal else outcome.errors[0]
                journal.find(name, "failed", f"does not compile {how}:\n{_explained(error)}")
            elif outcome.kernels:
                journal.find(name, "passed", f"compiles {how}", list(outcome.kernels.values()))
                # An autotuner passes over such settings, and so may the file.
                for text in list(dict.fromkeys(map(_explained, outcome.errors)))[:1]:
                    journal.find(name, "warning", f"does not compile with some settings:\n{text}")
            self.reported.add(name)
        self.outcomes.clear()
        for kind in (Kind.TRITON, Kind.CUTE):
            journal.cover(kind, self._reached.__contains__)
        return is_known


def _explained(error: BaseException) -> str:
    """Triton gives the error in a called function as the cause of the one in its caller."""
    texts: list[str] = []
    cause: BaseException | None = error
    while cause is not None:
        text = _COLOUR.sub("", str(cause)).strip() or type(cause).__name__
        if not any(text in earlier for earlier in texts):
            texts.append(text)
        cause = cause.__cause__
    return "\n".join(texts)
