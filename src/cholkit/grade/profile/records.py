"""What `profile` finds for a case. The fields are the keys of its JSON."""

import json
from dataclasses import dataclass, field

# How torch's profiler names the work that is not a kernel, and which Nsight Compute does not see.
TRANSFERS = ("Memcpy ", "Memset ")


@dataclass(frozen=True)
class KernelTime:
    name: str
    launches: int
    total_ns: float


@dataclass(frozen=True)
class Route:
    engine: str
    settings: dict[str, int]
    in_place_of: str | None = None  # The table's engine, when it could not be built.


@dataclass(frozen=True)
class Profile:
    kernels: list[KernelTime]
    route: Route | None = None
    rungs: dict[str, int] | None = None

    @classmethod
    def parse(cls, text: str) -> "Profile | None":
        """Read the harness's line. Anything else under that key is no profile."""
        try:
            sent = json.loads(text)
            kernels = [KernelTime(**kernel) for kernel in sent["kernels"]]
            kernels.sort(key=lambda kernel: -kernel.total_ns)
            return cls(kernels, Route(**sent["route"]) if sent["route"] else None, sent["rungs"])
        except (KeyError, TypeError, ValueError):
            return None

    @property
    def kernel_launches(self) -> int:
        return sum(each.launches for each in self.kernels if not each.name.startswith(TRANSFERS))


@dataclass(frozen=True)
class KernelCounters:
    """Nsight Compute's figures for all launches of a kernel. None was not measured."""

    name: str
    launches: int
    total_ns: float | None = None
    read_bytes: float | None = None
    written_bytes: float | None = None
    percent_of_peak: dict[str, float | None] = field(default_factory=dict)
    highest: str | None = None  # A key of `percent_of_peak`.
    occupancy: float | None = None
    registers: float | None = None
