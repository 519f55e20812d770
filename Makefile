BIN := .venv/bin

.PHONY: setup demo test lint bench

setup: .venv/ready

# robotd alone, without the extras and the tools for developing it.
.venv/installed: pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/ready: .venv/installed
	$(BIN)/pip install --quiet --editable ".[gym,cluster,dev]"
	touch $@

demo: .venv/installed
	$(BIN)/robotd demo

test: setup
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# For the long forms, or only some scripts: make bench BENCH="--full learning"
bench: setup
	$(BIN)/pip install --quiet --editable ".[bench]"
	@# Its build settings are for an older scikit-build-core.
	$(BIN)/pip install --quiet --config-settings minimum-version=0.7 swifttd==0.2.0
	$(BIN)/python tools/bench/run.py $(BENCH)
