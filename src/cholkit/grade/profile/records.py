"""What `profile` finds for a case. The fields are the keys of its JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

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
    # What else the evaluator counted, by label. Each name is a key of its own in the JSON.
    tallies: dict[str, dict[str, int] | None] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Profile | None":
        """Read the harness's line. Anything else under that key is no profile."""
        try:
            sent = json.loads(text)
            kernels = [KernelTime(**kernel) for kernel in sent.pop("kernels")]
            kernels.sort(key=lambda kernel: -kernel.total_ns)
            route = sent.pop("route", None)
            tallies = {name: None if each is None else dict(each) for name, each in sent.items()}
            return cls(kernels, Route(**route) if route else None, tallies)
        except (AttributeError, KeyError, TypeError, ValueError):
            return None

    def to_document(self) -> dict[str, Any]:
        document = asdict(self)
        del document["tallies"]
        return document | self.tallies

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
