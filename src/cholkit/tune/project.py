"""The files of a project that tuning reads, and the one that it writes."""

import ast
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from cholkit.bundle.project import TUNE_PROFILE, read_settings
from cholkit.bundle.routes import CheckedTable, check_route_tables
from cholkit.bundle.syntax import parse_python
from cholkit.bundle.text import Line, read_lines, relative_name, split
from cholkit.card import Card
from cholkit.errors import CholkitError
from cholkit.files import write_output
from cholkit.formats.candidates import Candidates, read_candidates
from cholkit.formats.manifest import NO_ROUTES, RouteFiles
from cholkit.formats.reading import Key, read_text
from cholkit.formats.routes import Engines
from cholkit.paths import MANIFEST, SUBMISSION, is_packaged
from cholkit.routing import table_for_card
from cholkit.stamp import origin, stamped


@dataclass(frozen=True)
class Project:
    root: Path
    engines: Engines
    candidates: Candidates
    texts: dict[Path, list[Line]]  # Of the route tables.
    tables: dict[Path, CheckedTable]
    submission: Path
    inputs: list[Path]  # What no output may replace.
    profile: str  # What is built and timed.

    @classmethod
    def load(cls, folder: Path, submission: Path | None, profile: str = TUNE_PROFILE) -> "Project":
        """Another profile is tuned for its own routes."""
        root, routes = folder.resolve(), _routes(folder, profile)
        texts = {path: read_lines(root, path) for path in routes.tables}
        tables = _checked(texts, routes.engines)
        if not ((engines := routes.engines) and routes.candidates):
            name = "routes" if profile == TUNE_PROFILE else f"profiles.{profile}.routes"
            needs = f"`directory`, `engines` and `candidates` under [{name}]"
            raise CholkitError(f"{folder / MANIFEST} has nothing to tune: that takes {needs}")
        if submission and not submission.is_file():
            raise CholkitError(f"there is no {submission}: run `cholkit build` first")
        submission = submission or root / SUBMISSION
        axes = next(iter(tables.values())).axes
        name = relative_name(root, routes.candidates)
        candidates = read_candidates(read_text(routes.candidates, name), name, engines, axes)
        inputs = [submission, root / MANIFEST, routes.candidates]
        return cls(root, engines, candidates, texts, tables, submission, inputs, profile)

    @property
    def home(self) -> Path:
        """Where outputs go by default."""
        return Path() if is_packaged(self.root) else self.root

    @property
    def routes_folder(self) -> Path:
        return next(iter(self.tables)).parent

    def reread(self) -> "Project":
        """With the route tables as they are now."""
        texts = {
            path: read_lines(self.root, path) for path in _routes(self.root, self.profile).tables
        }
        return replace(self, texts=texts, tables=_checked(texts, self.engines))

    def built_for_tuning(self) -> "Project":
        is_built = self.profile == TUNE_PROFILE and self.submission.is_file()
        if is_built and origin(self.submission.read_bytes()).is_users:
            return self
        from cholkit.bundle.build import bundle  # Late, since --submission needs none of it.

        output = self.home / "build" / f"{self.profile}.py"
        write_output(output, bundle(self.root, self.profile, output=output))
        return replace(self, submission=output, inputs=[*self.inputs, output])

    def kernels_digest(self) -> str:
        """Tells builds apart, unless only their routes differ: those change no measurement."""
        module = parse_python(read_lines(Path(), self.submission))
        code = [ast.unparse(statement) for statement in module.body]
        routes = "ROUTE_TABLES =", "PROFILE_ROUTES ="
        kept = "\n".join(text for text in code if not text.startswith(routes))
        return hashlib.sha256(kept.encode()).hexdigest()[:16]

    def read_table(self, path: Path) -> CheckedTable:
        """One from outside the project."""
        (table,) = check_route_tables([split(read_text(path), str(path))], self.engines)
        if table.axes != self.candidates.axes:
            raise Key(str(path)).at("axes").error(f"must be {list(self.candidates.axes)}")
        return table

    def incumbent(self, card: Card, tuned_table: Path | None) -> tuple[Path, CheckedTable]:
        """The table in use on the card, which may be an earlier run's."""
        if tuned_table and tuned_table.is_file():
            return tuned_table, self.read_table(tuned_table)
        try:
            table = table_for_card(self.tables.values(), card.capability, card.shared_memory)
        except LookupError:
            raise CholkitError(f"no table in {self.routes_folder} fits the {card.name}") from None
        return next(pair for pair in self.tables.items() if pair[1] is table)

    def default_output(self, card: Card, tuned_table: Path | None) -> Path:
        if tuned_table:
            return tuned_table
        name = f"sm_{card.capability}"
        if is_packaged(self.root):
            return Path(f"{name}.toml")
        path, table = self.incumbent(card, None)
        if (table.capability, table.shared_memory) == (card.capability, card.shared_memory):
            return path
        if self.routes_folder / f"{name}.toml" in self.tables:  # It is another card's.
            name += f"_{card.shared_memory}"
        return self.routes_folder / f"{name}.toml"

    def is_bundled(self, path: Path) -> bool:
        return path.resolve().parent == self.routes_folder.resolve() and path.suffix == ".toml"

    def write_table(self, path: Path, text: str) -> None:
        """Write a table, unless the next build would refuse it."""
        others = [lines for at, lines in self.texts.items() if at.resolve() != path.resolve()]
        beside = others if self.is_bundled(path) else []
        check_route_tables([*beside, split(text, str(path))], self.engines)
        write_output(path, stamped(text.encode()))


def _routes(folder: Path, profile: str) -> RouteFiles:
    settings = read_settings(folder)
    owner = settings if profile == TUNE_PROFILE else settings.profiles.get(profile)
    return owner.routes if owner else NO_ROUTES


def _checked(texts: dict[Path, list[Line]], engines: Engines | None) -> dict[Path, CheckedTable]:
    return dict(zip(texts, check_route_tables(texts.values(), engines), strict=True))
