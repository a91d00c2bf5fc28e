"""submission.toml: what to bundle, and for which board."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cholkit.bundle.directives import NAME
from cholkit.bundle.project import RouteFiles, open_manifest, read_route_files
from cholkit.bundle.routes import setting_names
from cholkit.bundle.schema import Cuda, CudaOptions, Settings, validate
from cholkit.bundle.text import Line, is_python
from cholkit.bundle.tomlfile import Table, suggest
from cholkit.bundle.variant import Variant, choose_variant
from cholkit.errors import CholkitError, Location

MAIN_EXTENSION = "main"  # The name of the one that `cuda.source` roots.
# What cholkit gives to every template, beside `[variables]`.
TEMPLATE_GLOBALS = ("route_tables", "settings_of", "target_gpu", "inf")
EMBEDDED_NAMES = ("TARGET_GPU", "CUDA_SOURCE", "CPP_SOURCE", "EXTENSIONS", "ROUTE_TABLES")
# They need no listing in `python.packages`. A module of the project with such a name comes first.
SERVER_PACKAGES = ("cutlass", "cuda", "helion")


@dataclass(frozen=True)
class Extension:
    """The sources and options of one compiled module."""

    name: str
    source: Path
    bindings: Path | None
    functions: list[str]  # those that the loader binds
    include_dirs: list[Path]  # whose headers are inlined
    defines: list[Line]  # as `#define` lines
    flags: list[Line]
    link_flags: list[Line]
    origin: Location


@dataclass(frozen=True)
class Manifest:
    root: Path
    directives: dict[str, Line]  # `leaderboard` and `gpu`, as the file gives them
    gpu: Line  # the card to build for
    entry: Path
    embedded: str | None  # the module whose names the bundle defines
    packages: tuple[str, ...]  # what the file may import besides the standard library
    variables: dict[str, Any]
    extensions: list[Extension]
    routes: RouteFiles
    profile_routes: dict[str, RouteFiles]  # the chosen profile's own, if it has any
    variant: Variant  # the chosen profile and engine, which the fields above already follow


def load_manifest(
    project: Path, profile: str | None = None, engine: str | None = None, gpu: str | None = None
) -> Manifest:
    if gpu is not None and not NAME.fullmatch(gpu):
        raise CholkitError(f"{gpu!r} is not the name of a gpu")
    root, top = project.resolve(), open_manifest(project)
    settings = validate(root, top)
    for name in TEMPLATE_GLOBALS:
        if name in settings.variables:
            raise top.inner("variables").error(name, "is a name that cholkit gives to templates")
    routes = read_route_files(root, top)
    _check_flags(settings, top, routes)
    variant = choose_variant(settings, top, profile, engine)
    own = {name: read_route_files(root, top.inner("profiles", name)) for name in settings.profiles}
    cuda = settings.cuda if variant.has_cuda else None
    # Only the server provides `task`. Elsewhere it is a module of the project like any other.
    packages = [p for p in settings.python.packages if variant.for_leaderboard or p != "task"]
    packages += [name for name in SERVER_PACKAGES if not _is_own_module(root, settings, name)]
    return Manifest(
        root=root,
        directives={key: Line(top.get(key), top.locate(key)) for key in ("leaderboard", "gpu")},
        gpu=Line(gpu or settings.gpu, top.locate("gpu")),
        entry=variant.source(variant.entry),
        embedded=settings.python.embedded,
        packages=tuple(dict.fromkeys(packages)),
        variables=settings.variables,
        extensions=list(_extensions(root, cuda, top.inner("cuda"), variant)) if cuda else [],
        routes=routes,
        profile_routes={k: files for k, files in own.items() if k == profile and files.tables},
        variant=variant,
    )


def _is_own_module(root: Path, settings: Settings, name: str) -> bool:
    files = [*root.glob(f"{name}.py*"), *root.glob(f"{name}/**/*.py*")]
    return any(map(is_python, files)) or name == (settings.python.embedded or "").partition(".")[0]


def _check_flags(settings: Settings, top: Table, routes: RouteFiles) -> None:
    table, known = top.inner("flags"), setting_names(routes.engines or {})
    for name, value in settings.flags.items():
        if name in EMBEDDED_NAMES:
            raise table.error(name, "is a name that cholkit embeds itself")
        if isinstance(value, str) and value not in known:
            cause = f"names no setting of [routes.engines]; {suggest(value, known)}"
            raise table.error(name, cause)
    # A misspelt flag must not leave the real one as it was.
    for kind, variants in (("profiles", settings.profiles), ("engines", settings.engines)):
        for name in variants:
            top.inner(kind, name).table("flags", settings.flags)


def _extensions(root: Path, cuda: Cuda, table: Table, variant: Variant) -> Iterator[Extension]:
    if cuda.source:
        yield _extension(root, variant, MAIN_EXTENSION, cuda.source, [(cuda, table)])
    for name, own in cuda.extensions.items():
        if name == MAIN_EXTENSION and cuda.source:
            raise table.inner("extensions").error(name, "has the name of `cuda.source`'s extension")
        layers = [(cuda, table), (own, table.inner("extensions", name))]
        yield _extension(root, variant, name, own.source, layers)


def _extension(
    root: Path, variant: Variant, name: str, source: Path, layers: list[tuple[CudaOptions, Table]]
) -> Extension:
    """Each layer's options add to those of the one before, and win over them."""

    def listed(key: str, tables: Iterable[tuple[CudaOptions, Table]] = layers) -> list[Line]:
        return [Line(item, at.locate(key)) for each, at in tables for item in getattr(each, key)]

    (own, table), folders = layers[-1], listed("include_dirs", reversed(layers))
    servers = [Line(f"-I{text}", origin) for text, origin in folders if os.path.isabs(text)]
    for each, at in layers:
        for macro in (macro for macro in variant.undefined if macro in each.defines):
            raise at.inner("defines").error(macro, "is also listed in `undefined`")
    defines = {
        macro: Line(f"#define {macro} {value}".rstrip(), at.inner("defines").locate(macro))
        for each, at in layers
        for macro, value in each.defines.items()
    }
    return Extension(
        name=name,
        source=variant.source(source),
        bindings=variant.source(own.bindings) if own.bindings else None,
        functions=own.functions,
        include_dirs=[root / text for text, _ in folders if not os.path.isabs(text)],
        defines=list(defines.values()),
        flags=servers + listed("flags"),
        link_flags=listed("link_flags"),
        origin=table.locate("source"),
    )
