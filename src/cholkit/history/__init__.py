"""A record of each build that was graded or uploaded. docs/submit.md has the format."""
