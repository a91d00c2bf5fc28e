"""What a check found."""

from typing import Literal

from pydantic import BaseModel

from cholkit.terminal import say, warn

Status = Literal["passed", "failed", "unchecked", "warning"]

_COLUMNS = ("registers", "shared bytes", "spill stores", "spill loads")


class Kernel(BaseModel):
    """Sizes are in bytes. None stands for a figure that the compiler did not give."""

    name: str
    registers: int | None = None
    shared_memory: int | None = None
    spill_stores: int | None = None
    spill_loads: int | None = None


class Finding(BaseModel):
    subject: str
    status: Status
    message: str  # It continues the subject, unless it says why that is unchecked.
    kernels: list[Kernel] = []

    def __str__(self) -> str:
        verb = "is not checked: " if self.status == "unchecked" else ""
        return f"{self.subject} {verb}{self.message}"


class Report(BaseModel):
    gpu: str
    findings: list[Finding]

    @property
    def failure(self) -> str | None:
        return "\n".join(str(each) for each in self.findings if each.status == "failed") or None

    def show(self, err: bool = False) -> None:
        """All but the failures, which are the caller's to raise."""
        for finding in self.findings:
            if finding.status == "passed":
                say("\n  ".join([str(finding), *_table(finding.kernels)]), err=err)
        for finding in self.findings:
            if finding.status in ("unchecked", "warning"):
                warn(str(finding))


def _table(kernels: list[Kernel]) -> list[str]:
    rows = ["  ".join((*_COLUMNS, "kernel"))] if kernels else []
    for kernel in kernels:
        values = (kernel.registers, kernel.shared_memory, kernel.spill_stores, kernel.spill_loads)
        cells = ("?" if value is None else str(value) for value in values)
        rows.append("  ".join((*map(str.rjust, cells, map(len, _COLUMNS)), kernel.name)))
    return rows
