"""The parts that only the `library` profile bundles."""
