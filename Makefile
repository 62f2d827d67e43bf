PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
# snakefmt looks for shfmt on the PATH.
lint: export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: report gromacs-cases test lint

report: .venv/installed
	$(BIN)/snakemake --cores $(CORES) results/gromacs/report.html

gromacs-cases: .venv/installed
	$(BIN)/snakemake --cores $(CORES) results/gromacs-cases.html

test: .venv/installed
	$(BIN)/pytest $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/mypy --strict

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
