PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/.installed

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run quick test test-cluster lint install

run: $(READY)
	$(BIN)/snakemake --cores $(CORES)

quick: $(READY)
	$(BIN)/snakemake --cores $(CORES) --configfile config/quick.yaml

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Needs root and SLURM's Debian packages: see docs/clusters.md.
test-cluster: $(READY)
	PATH="$$PATH:/usr/sbin" $(BIN)/pytest -q tests/cluster/check_slurm.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports --no-cache

install: $(READY)

$(READY): pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "qverdict needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing packages into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
