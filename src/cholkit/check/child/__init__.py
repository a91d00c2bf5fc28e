"""The process that imports an entry beside a stand-in GPU, and compiles what it would run."""
