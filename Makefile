PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: submission test lint test-gpu format

submission: .venv/build.stamp
	$(BIN)/python build_submission.py

test: lint
	$(BIN)/python -m pytest

# Two runs of mypy: eval/ is staged flat beside task.py, so its files are top-level modules.
lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet --diff .
	$(BIN)/mypy src runtime kernels_triton task.py build_submission.py
	MYPYPATH=eval $(BIN)/mypy eval

# For a GPU machine that brings its own torch: installs nothing, and needs no bundler.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/kernels tests/runtime tests/grade

format: .venv/dev.stamp
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/black --quiet .

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The package lists submission.py as data, so the file must exist even before its first build.
.venv/build.stamp: pyproject.toml | $(BIN)/python
	@touch -a submission.py
	$(PIP) --editable .
	@touch $@

.venv/dev.stamp: .venv/build.stamp
	$(PIP) --editable '.[eval,dev]'
	@touch $@
