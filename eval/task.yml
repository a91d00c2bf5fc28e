# Batched Cholesky factorization, in the leaderboard's problem format. The cases, the timeouts and
# the ranking are those of the `cholesky` board.

lang: py
config:
  main: hooks.py

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: cholkit, source: "@CHOLKIT@"}
  - {name: task.py, source: ../task.py}
  - {name: checks.py, source: checks.py}
  - {name: hooks.py, source: hooks.py}
  - {name: inputs.py, source: inputs.py}
  - {name: reference.py, source: reference.py}
  - {name: rungs.py, source: rungs.py}
  - {name: stress.py, source: stress.py}
  - {name: stress_inputs.py, source: stress_inputs.py}
  - {name: sparse_inputs.py, source: sparse_inputs.py}
  - {name: timing.py, source: timing.py}
  - {name: training.py, source: training.py}
  - {name: trials.py, source: trials.py}
  - {name: validation.py, source: validation.py}

test_timeout: 240
benchmark_timeout: 600
ranked_timeout: 1200
ranking_by: geom

tests:
  - {batch: 16, n: 32, cond: 2, seed: 53124}
  - {batch: 16, n: 64, cond: 2, seed: 53125}
  - {batch: 16, n: 128, cond: 2, seed: 3321}
  - {batch: 8, n: 256, cond: 2, seed: 94010}
  - {batch: 4, n: 512, cond: 2, seed: 32523}
  - {batch: 2, n: 1024, cond: 2, seed: 4327}
  - {batch: 1, n: 2048, cond: 2, seed: 224466}
  - {batch: 8, n: 128, cond: 5, seed: 1200, case: spectrum}
  - {batch: 8, n: 128, cond: 5, seed: 1201, case: diagonal}
  - {batch: 32, n: 32, cond: 5, seed: 1202, case: spectrum}
  - {batch: 32, n: 32, cond: 5, seed: 1203, case: diagonal}
  - {batch: 16, n: 64, cond: 5, seed: 1204, case: spectrum}
  - {batch: 16, n: 64, cond: 5, seed: 1205, case: diagonal}
  - {batch: 4, n: 256, cond: 4, seed: 32524, case: lowrank}
  - {batch: 4, n: 512, cond: 4, seed: 32525, case: rowscale}
  - {batch: 4, n: 512, cond: 1, seed: 32526, case: tridiagonal}
  - {batch: 2, n: 1024, cond: 4, seed: 4330, case: lowrank}

benchmarks:
  - {batch: 4096, n: 32, cond: 2, seed: 41032}
  - {batch: 1024, n: 64, cond: 2, seed: 41064}
  - {batch: 256, n: 128, cond: 2, seed: 41128}
  - {batch: 64, n: 256, cond: 2, seed: 41256}
  - {batch: 16, n: 512, cond: 2, seed: 41512}
  - {batch: 640, n: 512, cond: 2, seed: 510512}
  - {batch: 4, n: 1024, cond: 2, seed: 42024}
  - {batch: 60, n: 1024, cond: 2, seed: 511024}
  - {batch: 2, n: 2048, cond: 2, seed: 44048}
  - {batch: 8, n: 2048, cond: 2, seed: 512048}
  - {batch: 1, n: 4096, cond: 2, seed: 48096}
  - {batch: 2, n: 4096, cond: 2, seed: 514096}
  - {batch: 1, n: 8192, cond: 2, seed: 48192}
  - {batch: 1, n: 16384, cond: 2, seed: 48284}
  - {batch: 1, n: 32768, cond: 2, seed: 48368}

# The rest is not part of the leaderboard's format. The cases of `stress` are in stress.yml.
declaration: declaration/__init__.py
stress_timeout: 900
validate_timeout: 600
profile_timeout: 900

# The training loop makes its own matrices, and ignores cond.
validations:
  - {batch: 4096, n: 32, cond: 0, seed: 20260726}
  - {batch: 1024, n: 64, cond: 0, seed: 20260727}
  - {batch: 256, n: 128, cond: 0, seed: 20260728}
  - {batch: 64, n: 256, cond: 0, seed: 20260729}
  - {batch: 16, n: 512, cond: 0, seed: 20260730}
  - {batch: 4, n: 1024, cond: 0, seed: 20260731}
  - {batch: 2, n: 2048, cond: 0, seed: 20260732}
  - {batch: 1, n: 4096, cond: 0, seed: 20260733}
