PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# --- Every day ---
.PHONY: setup demo test coverage lint format

setup: $(READY)

demo: $(READY)
	$(BIN)/handloom demo

test: $(READY)
	$(BIN)/pytest --numprocesses 3 -m "not slow"

coverage: $(READY)
	$(BIN)/coverage run -m pytest --quiet tests/core/examples tests/core/test_folding.py \
		tests/state/test_changes.py tests/views --ignore tests/views/test_readers_agree.py
	$(BIN)/coverage report

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

# --- Slower suites ---
.PHONY: test-slow test-examples test-install test-browser test-jaeger test-real-model test-containers

test-slow: $(READY)
	$(BIN)/pytest --numprocesses 2 -m slow

test-examples: $(READY)
	MYPYPATH=docs/examples $(BIN)/mypy --exclude frameworks docs/examples
	$(BIN)/pytest --numprocesses 2 tests/docs/examples.py

test-install: $(READY)
	$(BIN)/pytest tests/install/install_suite.py

# This needs `chromium` on the PATH, as do bench-console and screenshots.
test-browser: $(READY)
	$(BIN)/pytest tests/browser/test_*.py

test-jaeger: $(READY) .tools/jaeger/bin/jaeger-all-in-one
	$(BIN)/pytest tests/system/test_tracing_jaeger.py

test-real-model: $(READY) .tools/real-model/.ready
	$(BIN)/pytest tests/real_model/smol_teams.py

# Docker pulls the real images. Podman runs as root, on images made here, and needs no registry.
ENGINE ?= $(if $(DOCKER_HOST)$(wildcard /var/run/docker.sock),docker,podman)
LOCAL_IMAGES := $(if $(filter podman,$(ENGINE)),.tools/containers/debian.tar .tools/containers/wheels)
test-containers: $(READY) .tools/compose/bin/kubectl $(LOCAL_IMAGES)
	ENGINE=$(ENGINE) $(BIN)/pytest tests/containers/*_suite.py $(ARGS)

# Each of these files has the targets of one suite, with what that suite installs.
include $(wildcard tests/*/suite.mk)

# --- Chaos. For seeds and sizes, see: make chaos ARGS=--help ---
.PHONY: chaos chaos-short chaos-mutants endurance

chaos: $(READY)
	$(BIN)/python -m tests.chaos $(ARGS)

chaos-short: $(READY)
	$(BIN)/python -m tests.chaos --seeds 1 --size short
	$(BIN)/pytest tests/chaos/restarts.py

chaos-mutants: $(READY)
	$(BIN)/python -m tests.chaos.mutants

endurance: $(READY)
	$(BIN)/pytest --quiet tests/chaos/endurance.py

# --- Benchmarks. For workloads and contestants, see: make bench ARGS=--help ---
.PHONY: bench bench-smoke bench-relay bench-console

bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ARGS)

bench-smoke: $(READY)
	$(BIN)/python -m tests.benchmarks --all --tiny --only handloom --output build/bench-smoke.json

bench-relay: $(READY)
	$(BIN)/python -m tests.benchmarks relay --only handloom --output build/bench-relay.json $(ARGS)

bench-console: $(READY)
	$(BIN)/pytest --quiet --capture=no tests/browser/scale.py

# --- Generated files that are committed ---
.PHONY: contracts deploy screenshots lock

contracts: $(READY)
	$(BIN)/python contracts/generate.py contracts

DEMO_STACK := services/handloom/cli/demo_team.py --app demo --python 3.11 --source .
deploy: $(READY)
	$(BIN)/handloom deploy compose $(DEMO_STACK)
	$(BIN)/handloom deploy kubernetes $(DEMO_STACK)

screenshots: $(READY)
	$(BIN)/pytest tests/browser/screenshots.py

lock:
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra server --group dev --universal \
		--python-version 3.11 --generate-hashes --no-header --no-annotate --output-file requirements.lock

# --- What the targets above install ---

$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.tools/jaeger/bin/jaeger-all-in-one:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/jaeger --channel conda-forge \
		jaeger-all-in-one=1.31.0

.tools/real-model/.ready: tests/real_model/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.tools/compose/bin/kubectl:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/compose --channel conda-forge \
		docker-compose=5.5.1 kubernetes-client=1.34.3

.tools/containers/debian.tar:
	mkdir -p $(@D)
	debootstrap --variant=minbase --include=python3-venv,python3-pip,python-is-python3,git \
		bookworm $(CURDIR)/$(@D)/debian >$(@D)/debootstrap.log
	tar --create --file $@ --directory $(@D)/debian .
	rm -rf $(@D)/debian

.tools/containers/wheels: $(READY)
	rm -rf $@ $@.part && mkdir -p $(@D)
	$(BIN)/pip freeze --exclude-editable >$@.txt
	$(BIN)/pip wheel --quiet --wheel-dir $@.part --constraint $@.txt \
		'.[openai,anthropic,gemini,http,a2a,mcp]' hatchling opentelemetry-exporter-zipkin-json
	$(BIN)/pip wheel --quiet --wheel-dir $@.part --no-deps tenacity==8.2.3
	$(BIN)/pip wheel --quiet --wheel-dir $@.part --no-deps tenacity==9.1.4
	rm $@.part/handloom-* && mv $@.part $@
