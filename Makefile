PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MINIMUM := $(VENV)-minimum

.PHONY: reproduce test test-minimum lint docs bench clean

reproduce: $(VENV)/.base
	$(BIN)/milrun reproduce

# The tests already run on every core, so each process keeps to one thread.
test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

# The oldest release series that pyproject.toml allows of each library but PyTorch, in an environment of its own.
# scikit-learn 1.6 cannot import its estimator checks beside anndata without SCIPY_ARRAY_API.
test-minimum: $(MINIMUM)/.installed
	SCIPY_ARRAY_API=1 OMP_NUM_THREADS=1 $(MINIMUM)/bin/pytest -n auto

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the manual to site/, and fails on a broken link.
docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir $(VENV)/doctrees docs site

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ONLY)

# Leaves data/ and results/ alone.
clean:
	rm -rf $(VENV) $(MINIMUM) site .milrun-cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "milrun needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(MINIMUM)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(MINIMUM)
	grep -oE '"[][A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | grep -v '"torch' | sed -E 's/\[.*\]//; s/"(.*)>=(.*)/\1==\2.*/' > $(MINIMUM)/oldest.txt
	$(MINIMUM)/bin/pip install --quiet --disable-pip-version-check --constraint $(MINIMUM)/oldest.txt --editable '.[test]'
	@touch $@
