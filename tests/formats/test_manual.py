"""The manual shows only keys that exist, and all of them."""

import re
import tomllib
from pathlib import Path

import pytest

from cholkit.formats import manifest
from cholkit.formats.candidates import read_candidates
from cholkit.formats.routes import Engine, read_route_table

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page):
    return re.findall(r"(?s)```toml\n(.*?)```", (DOCS / page).read_text())


def keys(model):
    return [field.alias or name for name, field in model.model_fields.items()]


def sections(example):
    yield manifest.Settings, example
    yield manifest.Python, example.get("python", {})
    yield manifest.Cuda, example.get("cuda", {})
    yield manifest.RouteFiles, example.get("routes", {})
    for model, tables in [
        (manifest.CudaExtension, example.get("cuda", {}).get("extensions", {})),
        (manifest.Profile, example.get("profiles", {})),
        (manifest.Backend, example.get("engines", {})),
    ]:
        yield from ((model, table) for table in tables.values())


def test_every_key_in_an_example_exists():
    pages = [
        page.name for name in ("manifest", "bundler", "cuda") for page in DOCS.glob(f"{name}*")
    ]
    texts = [text for page in pages for text in blocks(page)] + blocks("routes.md")[1:]
    tables = [pair for text in texts for pair in sections(tomllib.loads(text))]
    unknown = [key for model, table in tables for key in table if key not in keys(model)]
    assert tables and not unknown


def test_the_table_the_engines_and_the_candidates_fit_each_other():
    table, declaration = blocks("routes.md")
    declared = tomllib.loads(declaration)["routes"]["engines"]
    engines = {name: Engine.model_validate(each) for name, each in declared.items()}
    axes = read_route_table(table, "table", engines).axes
    candidates = read_candidates(*blocks("tune.md"), "candidates", engines, axes)
    assert list(candidates.values["block"]) == [(128, 64), (64, 64)]


@pytest.mark.parametrize("name", ["Settings", "Python", "Cuda", "RouteFiles", "Profile", "Backend"])
def test_every_key_is_documented(name):
    text = (DOCS / "manifest.md").read_text()
    assert [k for k in keys(getattr(manifest, name)) if not re.search(rf"[`.]{k}[`.]", text)] == []
