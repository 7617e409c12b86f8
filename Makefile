PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test install lint bench

run: install
	$(BIN)/fairdiag serve --demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

install: .venv/installed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairdiag needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# make bench DATA=folder [ONLY="serving uploads"]: see docs/benchmarks.md
bench: install .venv-peers/installed
	$(if $(DATA),,$(error Give the folder of data sets as DATA=...))
	$(BIN)/python -m benchmarks $(DATA) --only $(ONLY)

.venv-peers/installed: benchmarks/peers/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --constraint constraints.txt --requirement $< --editable .
	touch $@
