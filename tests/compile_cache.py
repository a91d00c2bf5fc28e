"""Keeps what the tests compile, by its content, so that a second run compiles nothing."""

import hashlib
import importlib.metadata
import os
import pickle
import re
import shutil
import tempfile
import time
from pathlib import Path

from filelock import FileLock

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cholkit-tests")
LIFETIME = 14 * 24 * 3600  # Seconds without a use.


def made_once(recipe, make):
    """The file that `make(path)` writes. `recipe` must hold everything that it depends on."""
    path = HOME / hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]
    HOME.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            drop_unused()
            with tempfile.TemporaryDirectory(dir=HOME) as folder:
                make(Path(folder, "made"))
                Path(folder, "made").rename(path)
        path.touch()
    return path


def key_inductors_cache():
    """Its keys name a custom operator, but hold neither its derivatives nor its fake results."""
    sources = sorted(Path(__file__).parents[1].glob("runtime/**/*.py"))
    tag = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    os.environ["TORCH_COMPILE_CACHE_KEY_TAG"] = tag


def keep_results(package, name):
    """Of a pure function of a long text. Black and KernelGuard take seconds on our own files."""
    module = importlib.import_module(package)
    function, version = getattr(module, name), importlib.metadata.version(package)

    def kept(text, **options):
        if len(text) < 50_000:
            return function(text, **options)

        def write(path):
            path.write_bytes(pickle.dumps(function(text, **options)))

        keys = {
            key: getattr(each, "get_cache_key", each.__repr__)() for key, each in options.items()
        }
        return pickle.loads(made_once((package, version, keys, text), write).read_bytes())

    setattr(module, name, kept)


def drop_unused():
    for path in HOME.iterdir():
        try:
            if path.stat().st_mtime < time.time() - LIFETIME:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        except FileNotFoundError:  # Another run was quicker.
            pass


def with_headers(roots, *folders):
    """The text of these files and of all that they include, by name. Earlier folders hide later."""
    texts, names = {}, list(roots)
    while names:
        if (name := os.path.normpath(names.pop())) not in texts:
            texts[name] = next(f / name for f in folders if (f / name).exists()).read_text("utf-8")
            included = re.findall(r'^#include "(.+)"', texts[name], re.MULTILINE)
            names += [Path(name).parent / header for header in included]
    return texts
