"""Measurements beyond the evaluator's. They run from a checkout, with nothing installed."""

import sys
from pathlib import Path

# The problem's files import each other as top-level modules.
sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("eval", "src")]
