PYTHON ?= python3
# Not .venv, where tox leaves a file of its own.
VENV ?= .venv-make
SUITE ?= suites/ard.toml

.PHONY: run test test-all lint types

run: $(VENV)/.has-base
	$(VENV)/bin/python -m bench run $(SUITE)

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile the source.
test test-all: $(VENV)/.has-test
	$(VENV)/bin/python -m compileall -q bench plugins
	$(VENV)/bin/python -m pytest -n auto --maxprocesses 4 --dist worksteal -rs $(MARKS)
test-all: MARKS = -m "not rivals"

lint: $(VENV)/.has-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports

types: $(VENV)/.has-dev
	$(VENV)/bin/mypy

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
