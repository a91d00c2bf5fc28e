"""The child's account of its work. Each event is written at once, since the entry may crash it."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from cholkit.check.child.unknown import NeedsGpu
from cholkit.check.protocol import EVENTS, REQUEST, Event, Request
from cholkit.check.report import Finding, Kernel, Status
from cholkit.check.sites import Kind, Site, Survey
from cholkit.paths import SUBMISSION


class Journal:
    def __init__(self, staged: Path) -> None:
        self.request = Request.model_validate_json((staged / REQUEST).read_bytes())
        self.file = staged / SUBMISSION
        self.text = self.file.read_text("utf-8-sig")
        self.survey = Survey(self.text)
        self._events = staged / EVENTS
        self._pending = dict(enumerate(self.survey.sites))

    def write(self, event: Event) -> None:
        with self._events.open("ab") as file:
            file.write(event.model_dump_json(exclude_defaults=True).encode() + b"\n")

    def doing(self, activity: str) -> None:
        self.write(Event(doing=activity))

    def find(
        self, subject: str, status: Status, message: str, kernels: Sequence[Kernel] = ()
    ) -> None:
        message = message.replace(str(self.file), self.request.name)
        message = message.encode(errors="backslashreplace").decode()
        finding = Finding(subject=subject, status=status, message=message, kernels=list(kernels))
        self.write(Event(finding=finding))

    def pending(self, *kinds: Kind) -> list[Site]:
        return [site for site in self._pending.values() if site.kind in kinds]

    def cover(self, kind: Kind, test: Callable[[Site], bool]) -> None:
        found = [key for key, site in self._pending.items() if site.kind is kind and test(site)]
        for key in found:
            del self._pending[key]
        if found:
            self.write(Event(covered=found))

    def describe(self, error: BaseException) -> str:
        """In one line, with the last place in the file that led to it."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.file)]
        where = f"{self.request.name}:{lines[-1]}: " if lines else ""
        kind = "" if isinstance(error, NeedsGpu) else f"{type(error).__name__}: "
        return where + kind + ascii(str(error).strip().partition("\n")[0][:200])[1:-1]
