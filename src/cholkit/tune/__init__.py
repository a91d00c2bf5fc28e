"""Time the candidate engines on the GPU at hand, and write its route table."""
