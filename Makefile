PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: install demo quick test bounds lint docs bench chaos pins

install: .venv/installed

demo: .venv/installed
	$(BIN)/streamfim demo

quick: .venv/dev-installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

# The slow tests mostly wait for servers, so two cores have room for a third process.
test: .venv/dev-installed
	$(BIN)/python -m tests.support.install
	$(BIN)/pytest -n 3 --dist loadfile

# Numba's cache does not tell checked code from unchecked, so this gets one of its own.
bounds: .venv/dev-installed
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds-cache $(BIN)/pytest -n 2 --dist loadfile \
		tests/mining tests/window tests/analysis/test_partners.py tests/store/test_chunk_fuzz.py \
		tests/events/test_json_lists.py tests/events/test_fuzz.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/python -m tools.reference_docs

bench: .venv/dev-installed
	$(INSTALL) --group bench
	$(BIN)/python -m tests.support.install
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/dev-installed
	$(BIN)/python -m tests.support.install
	$(BIN)/python -m tests.chaos $(ARGS)

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --all-extras --group dev --group bench --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(INSTALL) --editable '.[all]' --group dev
	touch $@
