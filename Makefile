PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint conformance fuzz bench record picture clean

demo: .venv/ready
	@$(BIN)/unpend demo

test: lint
	$(BIN)/pytest -q --numprocesses auto

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

conformance: .venv/ready
	$(BIN)/python -m conformance
	$(BIN)/python -m conformance.fixes
	$(BIN)/pytest -q conformance

fuzz: .venv/ready
	$(BIN)/python -m fuzz --rounds 5000

bench: .venv/ready
	$(BIN)/python -m compileall -q src # as an installation does
	$(BIN)/python -m benchmarks --dump '$(DUMP)' $(PARTS)

record: .venv/ready
	UNPEND_RECORD=1 $(BIN)/pytest -q tests -k "recorded_output or published_schema"

picture: .venv/ready
	$(BIN)/python -m scripts.readme_picture

.venv/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "unpend needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

clean:
	rm -rf .venv build dist
