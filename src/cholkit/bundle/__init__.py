"""Flatten a project into one file and check it against the leaderboard's rules."""
