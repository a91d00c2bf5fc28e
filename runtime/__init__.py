"""What runs when a matrix is factored. `leaderboard` and `linalg` are its two entries."""
