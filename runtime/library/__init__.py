"""The parts of the library that `submission.py` has no use for."""
