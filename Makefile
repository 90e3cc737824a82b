PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test bench bench-relay lint format lock

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: $(READY)
	$(BIN)/handloom demo

test: $(READY)
	$(BIN)/pytest --numprocesses 3

# ARGS chooses workloads, contestants and sizes. See: make bench ARGS=--help
bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ARGS)

bench-relay: $(READY)
	$(BIN)/python -m tests.benchmarks relay --only handloom --output build/bench-relay.json $(ARGS)

.PHONY: test-jaeger
test-jaeger: $(READY) .tools/jaeger/bin/jaeger-all-in-one
	$(BIN)/pytest tests/system/test_tracing_jaeger.py

.tools/jaeger/bin/jaeger-all-in-one:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/jaeger --channel conda-forge \
		jaeger-all-in-one=1.31.0

.PHONY: contracts test-real-model
contracts: $(READY)
	$(BIN)/python contracts/generate.py contracts

test-real-model: $(READY) .tools/real-model/.ready
	$(BIN)/pytest tests/real_model/smol_teams.py

.tools/real-model/.ready: tests/real_model/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.PHONY: test-examples
test-examples: $(READY)
	$(BIN)/mypy docs/examples
	$(BIN)/pytest --numprocesses 2 tests/docs/examples.py

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

lock:
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra server --group dev --universal \
		--python-version 3.11 --generate-hashes --no-header --no-annotate --output-file requirements.lock
