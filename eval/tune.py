"""Tune this checkout's routes: `python eval/tune.py --help`. The same as `cholkit tune`."""

import os

from run import ROOT, run

if __name__ == "__main__":
    run("cholkit.tune.command:tune", default_map={"project_dir": os.path.relpath(ROOT)})
