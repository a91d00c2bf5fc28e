"""A record of each build that was graded or uploaded. docs/history.md has the format."""
