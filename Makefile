PYTHON ?= python3
CORES ?= all
BENCHMARKS ?= circuits jit_peers wide readouts qiskit_peer kernels diagnostics noise study interfaces \
	features reading streams scale
BIN := .venv/bin
READY := .venv/.installed

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run quick test test-cluster bench lint install

run: $(READY)
	$(BIN)/snakemake --cores $(CORES)

quick: $(READY)
	$(BIN)/snakemake --cores $(CORES) --configfile config/quick.yaml

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Needs root and SLURM's Debian packages: see docs/clusters.md.
test-cluster: $(READY)
	PATH="$$PATH:/usr/sbin" $(BIN)/pytest -q tests/cluster/check_slurm.py

# The peers get environments of their own, so that the package never depends on them.
bench: $(READY) .venv-bench/.installed .venv-bench-kernels/.installed
	@for name in $(BENCHMARKS); do echo; echo "## $$name"; $(BIN)/python -m benchmarks.$$name || exit; done

.venv-bench/.installed: envs/bench.txt envs/bench-streams.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet -r envs/bench.txt
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv-bench-streams -r envs/bench-streams.txt
	touch $@

.venv-bench-kernels/.installed: envs/bench-kernels.txt
	$(PYTHON) -m venv .venv-bench-kernels
	.venv-bench-kernels/bin/pip install --quiet -r envs/bench-kernels.txt
	touch $@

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
