# `make audit ARGS="--audit-synthesizer example --audit-dataset iris"` passes options to pytest.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: audit test test-all lint benchmark

audit: $(INSTALLED)
	$(BIN)/pytest audits/ -v $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-all: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "synthgate needs Python 3.11 or newer. Try: make PYTHON=python3.11"; exit 2; }
	$(PYTHON) -m venv .venv

$(INSTALLED): constraints.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
