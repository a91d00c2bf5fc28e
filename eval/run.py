"""Grade a submission from a checkout: `python eval/run.py --help`. The same as `cholkit eval`."""

import os
import pkgutil
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(command: str, **options: object) -> None:
    """Run this checkout's command. If this Python lacks a package, move to `.venv`, or explain."""
    sys.path.insert(0, str(ROOT / "src"))
    try:
        if find_spec("torch") is None:
            raise ModuleNotFoundError(name="torch")
        from cholkit.errors import CholkitError, explaining_paths
        from cholkit.terminal import escape_controls

        try:
            with explaining_paths():
                pkgutil.resolve_name(command)(**options)
        except CholkitError as error:
            sys.exit(f"Error: {escape_controls(str(error))}")
    except ModuleNotFoundError as error:
        python = ROOT / ".venv" / "bin" / "python"
        # A broken .venv must not restart itself for ever.
        if python.exists() and not os.environ.get("CHOLKIT_RESTARTED"):
            os.execve(python, [str(python), *sys.argv], {**os.environ, "CHOLKIT_RESTARTED": "1"})
        remedy = "Install it, or run `make test` to set up .venv."
        sys.exit(f"Error: {sys.executable} lacks {error.name}. {remedy}")


if __name__ == "__main__":
    run("cholkit.evaluate:evaluate")
