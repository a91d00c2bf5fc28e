PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
MODE = test
DRY_RUN =
CARDS =
# The tests start hundreds of Pythons, and without bytecode each would compile cholkit anew.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2 --dist worksteal

.PHONY: submission library submit wheels test test-quick lint test-gpu sanitize format

submission: .venv/build.stamp
	$(BIN)/python build_submission.py

library: .venv/build.stamp
	$(BIN)/python build_submission.py --profile library

# The mode goes through the environment, so that neither make nor the shell interprets it.
unexport MODE
submit: export SUBMIT_MODE := $(value MODE)
submit: .venv/build.stamp
	$(BIN)/python -m cholkit submit --mode="$$SUBMIT_MODE" $(if $(DRY_RUN),--dry-run)

# Into dist/: cholkit, and its compiled kernels. CARDS="90 100" names fewer cards than all six.
wheels: submission .venv/dev.stamp
	$(BIN)/python -m hatchling build -t wheel
	$(BIN)/python -m cholkit.kernels_wheel $(CARDS)

test: lint
	$(PYTEST)

test-quick: .venv/dev.stamp
	$(BIN)/ruff check --quiet .
	$(PYTEST) -m "not slow" --ends

# Separate runs of mypy: eval/ and benchmarks/ import from eval/, and each example from its folder.
lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet --diff .
	$(BIN)/mypy src runtime kernels_triton task.py build_submission.py
	MYPYPATH=eval $(BIN)/mypy eval benchmarks
	for example in examples/*; do MYPYPATH=$$example $(BIN)/mypy $$example || exit; done

# For a GPU machine that brings its own torch: installs nothing, and needs no bundler.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/kernels tests/runtime tests/grade tests/tune

# Without torch's cache of memory, each tensor is an allocation whose bounds memcheck knows.
sanitize: export PYTORCH_NO_CUDA_MEMORY_CACHING = 1
sanitize: sanitize-memcheck sanitize-racecheck

sanitize-%:
	compute-sanitizer --tool $* --error-exitcode 1 $(PYTHON) -m tests.kernels.every_rung
	PYTHONPATH=src compute-sanitizer --tool $* --error-exitcode 1 \
		$(PYTHON) -m tests.runtime.library.every_kernel

format: .venv/dev.stamp
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/black --quiet .

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The package lists submission.py as data, so the file must exist even before its first build.
# Black is the dev extra's, which made the committed file.
.venv/build.stamp: pyproject.toml | $(BIN)/python
	@touch -a submission.py
	$(PIP) --editable . $(shell grep -o 'black==[0-9.]*' pyproject.toml)
	@touch $@

.venv/dev.stamp: .venv/build.stamp
	$(PIP) --editable '.[eval,dev]'
	@touch $@
