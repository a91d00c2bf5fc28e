"""The files of a project that tuning reads, and the one that it writes."""

import ast
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from cholkit.bundle.project import TUNE_PROFILE, read_settings
from cholkit.bundle.routes import CheckedTable, check_route_tables
from cholkit.bundle.syntax import parse_python
from cholkit.bundle.text import Line, read_lines, relative_name, split
from cholkit.errors import CholkitError
from cholkit.files import write_atomically
from cholkit.formats.candidates import Candidates, read_candidates
from cholkit.formats.manifest import NO_ROUTES
from cholkit.formats.reading import read_text
from cholkit.formats.routes import Engines
from cholkit.paths import MANIFEST, SUBMISSION, is_packaged
from cholkit.routing import table_for_card
from cholkit.stamp import origin
from cholkit.tune import report
from cholkit.tune.worker import Card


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
        root, settings = folder.resolve(), read_settings(folder)
        section = () if profile == TUNE_PROFILE else ("profiles", profile)
        owner = settings.profiles.get(profile) if section else settings
        routes = owner.routes if owner else NO_ROUTES
        texts = {path: read_lines(root, path) for path in routes.tables}
        tables = dict(zip(texts, check_route_tables(texts.values(), routes.engines), strict=True))
        if not ((engines := routes.engines) and routes.candidates):
            name = ".".join([*section, "routes"])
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

    def built_for_tuning(self) -> "Project":
        """With the build of its profile, if this Python can bundle."""
        is_built = self.profile == TUNE_PROFILE and self.submission.is_file()
        if is_built and origin(self.submission.read_bytes()).is_users:
            return self  # The user wrote it.
        output = self.home / "build" / f"{self.profile}.py"
        try:
            from cholkit.bundle.build import bundle

            write_atomically(output, bundle(self.root, self.profile, output=output))
        except ImportError:
            remedy = (
                f"run `cholkit build --profile {self.profile}` where the bundler is installed, "
                "and name that file with --submission"
            )
            if not is_built:
                lack = self.submission if self.profile == TUNE_PROFILE else "bundler here"
                raise CholkitError(f"there is no {lack}: {remedy}") from None
            report.say(f"note: {SUBMISSION} may lack some candidates; to try them all, {remedy}")
            return self
        return replace(self, submission=output, inputs=[*self.inputs, output])

    def kernels_digest(self) -> str:
        """Tells builds apart, unless only their routes differ: those change no measurement."""
        module = parse_python(read_lines(Path(), self.submission))
        code = [ast.unparse(statement) for statement in module.body]
        routes = "ROUTE_TABLES =", "PROFILE_ROUTES ="
        kept = "\n".join(text for text in code if not text.startswith(routes))
        return hashlib.sha256(kept.encode()).hexdigest()[:16]

    def incumbent(self, card: Card) -> tuple[Path, CheckedTable]:
        """The table in use on the card, which may be an earlier run's."""
        if card.table and (path := Path(card.table)).is_file():
            return path, check_route_tables([read_lines(Path(), path)], self.engines)[0]
        try:
            table = table_for_card(self.tables.values(), card.capability, card.shared_memory)
        except LookupError:
            raise CholkitError(f"no table in {self.routes_folder} fits the {card.name}") from None
        return next(pair for pair in self.tables.items() if pair[1] is table)

    def default_output(self, card: Card) -> Path:
        if card.table:
            return Path(card.table)
        name = f"sm_{card.capability}"
        if is_packaged(self.root):
            return Path(f"{name}.toml")
        path, table = self.incumbent(card)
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
        write_atomically(path, text.encode())
