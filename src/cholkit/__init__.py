"""Bundle modular GPU kernels into one leaderboard file, and grade it."""

__version__ = "0.2.0"
