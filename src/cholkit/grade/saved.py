"""Files of results: one run as `Run.to_document` gives it, or several under the key `runs`."""

import json
import math
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from cholkit.errors import CholkitError
from cholkit.files import write_output
from cholkit.grade.ranking import Ranking
from cholkit.grade.results import JSON_VERSION, PROFILE_KEYS, Phase, Row, Run, Status

NOT_FIGURES = ("case", "status", "message", *PROFILE_KEYS)
FIGURES = [field.name for field in fields(Row) if field.name not in NOT_FIGURES]


def save_runs(path: Path, runs: Sequence[Run], several: bool) -> None:
    """`several` is what was asked for, so that an interrupt does not change the file's form."""
    documents = [run.to_document() for run in runs]
    document = {"version": JSON_VERSION, "runs": documents} if several else documents[0]
    write_output(path, json.dumps(document, indent=2).encode() + b"\n")


def load_runs(path: Path) -> list[Run]:
    refusal = f"{path} is not a file of `cholkit eval --json`"
    try:
        document = _typed(json.loads(path.read_bytes()), dict)
        if (version := document["version"]) != JSON_VERSION:
            raise CholkitError(
                f"{path} has version {version!r}, and this cholkit reads version {JSON_VERSION}"
            )
        runs = [_run(_typed(each, dict)) for each in _typed(document.get("runs", [document]), list)]
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise CholkitError(f"{refusal}: it lacks the key {error}") from None
    except (OverflowError, ValueError) as error:
        raise CholkitError(f"{refusal}: {error}") from None
    if not runs:
        raise CholkitError(f"{refusal}: it holds no run")
    return runs


def _run(document: dict[str, Any]) -> Run:
    rows = _objects(document["rows"])
    phases = [
        Phase(
            _typed(phase["name"], str),
            [_row(row) for row in rows if row["phase"] == phase["name"]],
            _typed(phase["passed"], bool),
            phase.get("error"),
            phase.get("seconds", 0.0),
        )
        for phase in _objects(document["phases"])
    ]
    return Run(
        _typed(document["submission"], str),
        _typed(document["mode"], str),
        document.get("seed"),
        bool(document.get("quick")),
        _text(document.get("device")),
        _text(document.get("torch")),
        document.get("import_seconds"),
        bool(document.get("interrupted")),
        phases,
        _text(document.get("problem")),
        Ranking(document.get("ranking_by", Ranking.GEOM)),
    )


def _row(document: dict[str, Any]) -> Row:
    row = Row(_typed(document["case"], dict), Status(document["status"]), document.get("message"))
    for name in FIGURES:
        value = document.get(name)
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            raise ValueError(f"{name} is {value!r:.40}, which is not a number")
        setattr(row, name, value)
    return row


def _objects(value: object) -> list[dict[str, Any]]:
    return [_typed(each, dict) for each in _typed(value, list)]


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _typed(value: object, kind: type) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{value!r:.40} stands where a {kind.__name__} belongs")
    return value
