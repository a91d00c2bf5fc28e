"""Bundle modular GPU kernels into one leaderboard file, and grade it."""
