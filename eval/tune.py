"""Tune this checkout's routes: `python eval/tune.py --help`. The same as `cholkit tune`."""

import os
import sys

from run import ROOT, require_packages

if __name__ == "__main__":
    require_packages()
    sys.path.insert(0, str(ROOT / "src"))
    from cholkit.tune.command import tune

    tune(default_map={"project_dir": os.path.relpath(ROOT)})
