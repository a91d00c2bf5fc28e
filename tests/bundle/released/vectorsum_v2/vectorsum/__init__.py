"""The sum of a vector, for the vectorsum_v2 board."""
