"""From a project's folder to a checked file."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.cuda.survey import survey_cuda
from cholkit.bundle.embedded import Inlined, assignments, inline_extensions
from cholkit.bundle.manifest import Manifest, load_manifest
from cholkit.bundle.python.program import Program
from cholkit.bundle.sources import LOADER, SUPPLIED_MODULES, Sources
from cholkit.errors import CholkitError
from cholkit.paths import MANIFEST


@dataclass(frozen=True)
class Build:
    data: bytes
    manifest: Manifest
    extensions: list[Inlined]
    uses_loader: bool
    notes: list[str]


def bundle(
    project: Path, profile: str | None = None, engine: str | None = None, output: Path | None = None
) -> bytes:
    """The project as one file. One that is for the leaderboard has passed its rules.

    `output` is where the file will go, which must not be one of its sources.
    """
    return build_manifest(load_manifest(project, profile, engine), output).data


def build_manifest(manifest: Manifest, output: Path | None = None) -> Build:
    sources = Sources(manifest)
    with _without_collections():
        program = Program(sources)
    survey_cuda(sources)
    extensions = inline_extensions(sources)
    constants = assignments(sources, extensions)
    # Imported only now, so that sources which are too large do not wait for black and KernelGuard.
    from cholkit.bundle.assemble import assemble

    data = assemble(program, constants)
    if output is not None:
        _check_not_a_source(output, sources)
    uses_loader = SUPPLIED_MODULES[LOADER] in sources.paths
    return Build(data, manifest, extensions, uses_loader, list(dict.fromkeys(sources.notes)))


@contextmanager
def _without_collections() -> Iterator[None]:
    """Syntax trees are many objects and no garbage. Scanning them would double a refusal's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # With the next line, this makes them old, so that no scan follows at once.
        gc.unfreeze()
        if was_enabled:
            gc.enable()


def _check_not_a_source(output: Path, sources: Sources) -> None:
    manifest = sources.manifest
    candidates = [each.candidates for each in (manifest.routes, *manifest.profile_routes.values())]
    paths = [manifest.root / MANIFEST, *candidates, *sources.paths]
    if output.resolve() in {path.resolve() for path in paths if path}:
        raise CholkitError(f"{output} is a source of this build; name another output with -o")
