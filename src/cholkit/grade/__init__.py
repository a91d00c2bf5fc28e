"""Grades a submission as the leaderboard's server does, knowing only the server's protocol."""
