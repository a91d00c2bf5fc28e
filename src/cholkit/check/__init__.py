"""What the server would find wrong with an entry, found out with no GPU."""
