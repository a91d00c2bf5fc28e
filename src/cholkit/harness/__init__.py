"""The child process that runs a submission for `eval` and `tune`. Its parent needs no torch."""
