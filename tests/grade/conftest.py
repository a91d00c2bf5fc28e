import sys
from pathlib import Path

# The problem's files are staged flat, so they import each other as top-level modules.
sys.path.append(str(Path(__file__).resolve().parents[2] / "eval"))
