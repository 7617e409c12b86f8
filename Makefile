PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test install lint bench

run: install
	$(BIN)/fairdiag serve --demo

# One process more than two cores have, since many tests wait for a lease or a timeout. At the lowest priority, they do
# not starve the workers that they wait for, which lower their own.
test: install lint
	nice -n 19 $(BIN)/pytest --numprocesses 3

install: .venv/compiled

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairdiag needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

# pip would compile on one core, and the libraries' tests too. As there, a file for a later Python is no error.
.venv/compiled: .venv/installed
	$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib app worker migrations || true
	touch $@

# make bench DATA=folder [ONLY="serving uploads"]: see docs/benchmarks.md
bench: install .venv-peers/installed
	$(if $(DATA),,$(error Give the folder of data sets as DATA=...))
	$(BIN)/python -m benchmarks $(DATA) --only $(ONLY)

.venv-peers/installed: benchmarks/peers/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --constraint constraints.txt --requirement $< --editable .
	touch $@
