"""What the check and its child tell each other, through two files in the staged folder."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cholkit.build_spec import BuildSpec
from cholkit.check.report import Finding

REQUEST, EVENTS = ".request.json", ".events.jsonl"


class Text(BaseModel):
    """CUDA or C++ that a compiler may get, with the source of each of its lines."""

    text: str
    origins: list[str]


class Extension(BaseModel):
    """One that submission.toml declares. It is compiled even if the file never loads it."""

    subject: str
    spec: BuildSpec
    has_loader: bool  # Otherwise only the file's own call says how it is built.
    texts: list[Text]


class Request(BaseModel):
    name: str  # The file, as messages call it.
    gpu: str
    capability: int
    needs_nvcc: bool  # Whether CUDA that this machine cannot compile is a failure.
    cache: Path
    cases: list[dict[str, Any]]
    signatures: dict[str, dict[str, Any]] | None  # None for a file that no project built.
    extensions: list[Extension]


class Event(BaseModel):
    doing: str | None = None
    finding: Finding | None = None
    covered: list[int] = []  # The indices of the sites that need no further word.
    obstacle: str | None = None  # Why the run may not reach some of the others.
    is_last: bool = False
