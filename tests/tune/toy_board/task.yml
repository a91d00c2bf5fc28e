files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
  - {name: eval.py, source: reference.py}
config: {main: eval.py}
tests: [{rows: 1, width: 3, seed: 1}]
benchmarks:
  - {rows: 2, width: 4, seed: 2}
  - {rows: 2, width: 16, seed: 3}
