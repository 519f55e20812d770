BIN := .venv/bin

.PHONY: setup demo test lint bench

setup: .venv/ready

.venv/ready: pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install --quiet --editable ".[gym,cluster,dev]"
	touch $@

demo: setup
	$(BIN)/robotd demo

test: setup
	$(BIN)/pytest -q -n 2

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
