"""Grade a submission from a checkout: `python eval/run.py --help`. The same as `cholkit eval`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REQUIRED = {"torch": "torch", "click": "click", "yaml": "PyYAML", "rich": "rich"}


def require_packages() -> None:
    """Return when this Python can run the evaluator; otherwise move to `.venv`, or explain."""
    missing = [package for module, package in REQUIRED.items() if find_spec(module) is None]
    if not missing:
        return
    python = ROOT / ".venv" / "bin" / "python"
    # A broken .venv must not restart itself for ever.
    if python.exists() and not os.environ.get("CHOLKIT_RESTARTED"):
        os.execve(python, [str(python), *sys.argv], {**os.environ, "CHOLKIT_RESTARTED": "1"})
    sys.exit(
        f"Error: {sys.executable} lacks {', '.join(missing)}. "
        "Install what is missing, or run `make test` to set up .venv."
    )


if __name__ == "__main__":
    require_packages()
    sys.path.insert(0, str(ROOT / "src"))
    from cholkit.evaluate import evaluate

    evaluate()
