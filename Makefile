PYTHON ?= python3
VENV ?= .venv
# uv is many times faster than pip here, and resolves the same pins.
INSTALL = $(VENV)/bin/uv pip install --quiet --python $(VENV) --constraint constraints.txt --editable

export ORT_DISABLE_TELEMETRY = 1
# Containers often set this, and then each command that a test starts compiles its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmarks

demo: $(VENV)/.base
	$(VENV)/bin/cellcue demo

# Kernels check their bounds only here. The cache does not record that, so it is kept apart.
test: export NUMBA_BOUNDSCHECK = 1
test: export NUMBA_CACHE_DIR = $(abspath $(VENV))/checked-kernels
test: $(VENV)/.dev
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

benchmarks: $(VENV)/.dev
	$(INSTALL) '.[peers]'
	$(VENV)/bin/python -m benchmarks $(ONLY)

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --constraint constraints.txt uv

$(VENV)/.base: pyproject.toml constraints.txt | $(VENV)/bin/uv
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/uv
	$(INSTALL) '.[dev]'
	touch $@
