"""The boards that a clone of gpu-mode/reference-kernels lists for one of its problems."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import yaml

from cholkit.errors import CholkitError

PROBLEMS = "problems"  # The clone's folder with one YAML file for each competition.


class Unlisted(CholkitError):
    """The clone has no board or card of the name that was asked for."""


@dataclass(frozen=True)
class Board:
    name: str
    gpus: list[str]
    deadline: datetime | None

    def gpu(self, name: str | None) -> str:
        """The card of that name, by default the first."""
        if name is not None and name not in self.gpus:
            raise Unlisted(f"{self.name} has no card {name}; it has {', '.join(self.gpus)}")
        return name or self.gpus[0]


def find_board(folder: Path, name: str | None) -> Board:
    """The board of that name, which only a problem that serves several needs."""
    resolved = folder.resolve()
    home = next((parent for parent in resolved.parents if parent.name == PROBLEMS), None)
    if home is None:
        raise CholkitError(f"{folder} is not under {PROBLEMS}/ in a clone of reference-kernels")
    boards = [b for path in sorted(home.glob("[!.]*.yaml")) for b in _listed(path, resolved)]
    if not boards:
        raise CholkitError(f"no file {home / '*.yaml'} lists a board for {folder}")
    chosen = [board for board in boards if name in (None, board.name)]
    names = ", ".join(board.name for board in boards)
    if not chosen:
        raise Unlisted(f"the clone lists no board {name} for {folder}; it lists {names}")
    if name is None and len(chosen) > 1:
        raise CholkitError(f"{folder} serves several boards; choose with --board: {names}")
    return chosen[0]


def _listed(path: Path, folder: Path) -> list[Board]:
    try:
        competition = yaml.safe_load(path.read_bytes())
        return [
            Board(
                str(entry["name"]),
                _gpus(entry["gpus"]),
                _deadline(entry.get("deadline") or competition.get("deadline")),
            )
            for entry in competition["problems"]
            if (path.parent / entry["directory"]).resolve() == folder
        ]
    except KeyError as error:
        raise CholkitError(f"{path} lacks the key {error}") from None
    except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
        raise CholkitError(f"cannot read {path}: {error}") from None


def _gpus(names: object) -> list[str]:
    if not (isinstance(names, list) and names):
        raise ValueError("gpus is not a list of one or more cards")
    return [str(name) for name in names]


def _deadline(value: object) -> datetime | None:
    """As the server reads it: a date, which a time may follow, in UTC."""
    if not value:
        return None
    day, _, time = str(value).partition(" ")
    hour, minute = (time or "0:0").split(":")[:2]
    return datetime.fromisoformat(day).replace(hour=int(hour), minute=int(minute), tzinfo=UTC)
