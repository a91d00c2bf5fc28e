"""Run `cholkit build` on this checkout, without installing it."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PACKAGES = ("black", "click", "jinja2", "kernelguard", "pydantic")


def main() -> None:
    missing = [name for name in PACKAGES if not find_spec(name)]
    if missing:
        python = VENV / "bin" / "python"
        if not python.exists() or Path(sys.prefix).resolve() == VENV.resolve():
            sys.exit(f"Building needs {', '.join(missing)}. Run `make submission` to set that up.")
        os.execv(python, [str(python), __file__, *sys.argv[1:]])

    sys.path.insert(0, str(ROOT / "src"))
    from cholkit.cli import main as cholkit

    defaults = {"build": {"project_dir": os.path.relpath(ROOT)}}
    cholkit(["build", *sys.argv[1:]], prog_name="cholkit", default_map=defaults)


if __name__ == "__main__":
    main()
