# Each target first sets up the environment it needs. For example:
#   make test ARGS='-k retry'
#   make test PYTHON=python3.13 VENV=.venv313
PYTHON ?= python3
VENV ?= .venv
ARGS ?=

BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: test lint demo bench chaos

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

demo: $(VENV)/.bare
	$(BIN)/python examples/index_files/index.py $(ARGS)

bench: $(VENV)/.postgres
	$(BIN)/python -m bench $(ARGS)

chaos: $(VENV)/.dev
	$(BIN)/python -m chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Onward needs Python 3.11 or later: name one with PYTHON=python3.12' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.bare: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

$(VENV)/.postgres: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[postgres]'
	@touch $@ $(VENV)/.bare

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[postgres,dev]'
	@touch $@ $(VENV)/.postgres $(VENV)/.bare
