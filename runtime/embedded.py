"""What a bundle carries as constants. Without a bundle, this reads the same from the checkout."""

import functools
import hashlib
import tomllib
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_MANIFEST = tomllib.loads((_ROOT / "submission.toml").read_text("utf-8-sig"))


@functools.cache
def _digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _source(name: str) -> str:
    """Includes a root file. The digest makes the loader build again when any source changes."""
    return f'#include "{_ROOT / name}"  // {_digest(_ROOT / Path(name).parts[0])}\n'


def _tables(routes: dict[str, str]) -> dict[str, str]:
    paths = sorted((_ROOT / routes["directory"]).glob("[!.]*.toml"))
    return {path.stem: path.read_text("utf-8-sig") for path in paths}


TARGET_GPU: str = _MANIFEST["gpu"]
CUDA_SOURCE = _source(_MANIFEST["cuda"]["source"])
CPP_SOURCE = _source(_MANIFEST["cuda"]["bindings"])
EXTENSIONS = {
    name: {"cuda_source": _source(files["source"]), "cpp_source": _source(files["bindings"])}
    for name, files in _MANIFEST["cuda"]["extensions"].items()
}
ROUTE_TABLES = _tables(_MANIFEST["routes"])
PROFILE_ROUTES = {"library": _tables(_MANIFEST["profiles"]["library"]["routes"])}

# A bundle leaves out the code under `if FLAG:` where the flag is false.
WITH_CUDA: bool = _MANIFEST["flags"]["WITH_CUDA"]
WITH_FAST_RUNG: bool = _MANIFEST["flags"]["WITH_FAST_RUNG"]
WITH_REPLAY = True
