VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= python3
PROTOS := $(wildcard protos/headrace/v1/*.proto)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test lint servers stubs format pins github chaos fuzz kubernetes languages
.PHONY: bench bench-all bench-chart bench-structure bench-lifecycle bench-intake bench-interfaces
.PHONY: bench-console bench-conductor bench-recovery protos-baseline

run: $(VENV)/.installed  ## Start `headrace dev` on an example and send it a delivery
	$(BIN)/python examples/tour.py

test: lint servers  ## Every check, then the tests, on private PostgreSQL and NATS servers
	$(BIN)/python -m compileall -q libs services
	$(BIN)/pytest -q -n 3

lint: $(VENV)/.installed
	$(BIN)/buf lint
	$(BIN)/buf breaking --against protos/released.binpb
	$(BIN)/buf format --diff --exit-code
	out=$$(mktemp -d) && trap 'rm -rf $$out' EXIT && $(call generate,$$out) && \
	  diff -r -x __pycache__ -x __init__.py $$out/headrace/v1 libs/headrace/v1 || \
	  { echo 'The stubs do not match the protos: run `make stubs`.'; exit 1; }
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers:
	@deploy/install-servers

generate = $(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(1) --grpc_python_out=$(1) \
  --pyi_out=$(1) --mypy_grpc_out=quiet:$(1) $(PROTOS)

stubs: $(VENV)/.installed  ## Generate libs/headrace/v1 from the protos
	rm -f libs/headrace/v1/*_pb2*
	$(call generate,libs)

protos-baseline: $(VENV)/.installed  ## At a release: renew what `buf breaking` compares with
	$(BIN)/buf build --exclude-source-info -o protos/released.binpb

format: $(VENV)/.installed
	$(BIN)/buf format --write
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/ruff format --quiet .

pins: $(VENV)/.installed  ## Pin the development environment in constraints.txt
	$(BIN)/uv pip compile --quiet --extra dev --no-header --no-annotate -o constraints.txt pyproject.toml

# Each benchmark takes names and options, as in: make bench-all ARGS='row8_sleepers --scale 0.1'
bench: $(VENV)/.installed servers .bench/.peers  ## The reference workload beside Restate and DBOS (needs npm)
	$(BIN)/python -m benchmarks.headline $(ARGS)

bench-all: $(VENV)/.installed servers .bench/.peers  ## Large databases, long load, other shapes (needs npm)
	$(BIN)/python -m benchmarks.width $(ARGS)

bench-chart: $(VENV)/.installed  ## Draw docs/performance.svg from the results of `make bench`
	$(BIN)/python -m benchmarks.chart $(ARGS)

bench-structure: $(VENV)/.installed servers  ## Loops, children, limits and fairness
	$(BIN)/python -m benchmarks.structure $(ARGS)

# The peers have an environment of their own, so that they cannot move the pinned versions.
.bench/.peers: benchmarks/requirements.txt | $(VENV)/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .bench/peers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .bench/peers/bin/python -r $<
	npm install --silent --no-save --prefix .bench @restatedev/restate-server@1.8.1
	touch $@

bench-lifecycle: $(VENV)/.installed servers  ## Timers, holding and hooks
	$(BIN)/python -m benchmarks.lifecycle $(ARGS)

fetch_payloads = npm install --silent --no-save --prefix .bench/github @octokit/webhooks-examples@7.6.1

bench-intake: $(VENV)/.installed servers  ## Signed webhooks, and retention beside them (needs npm)
	$(fetch_payloads)
	$(BIN)/python -m benchmarks.intake $(ARGS)

bench-interfaces: $(VENV)/.installed servers  ## Single calls through each interface
	$(BIN)/python -m benchmarks.interfaces $(ARGS)

bench-console: $(VENV)/.installed servers  ## Every page, with a million executions stored
	$(BIN)/python -m benchmarks.console $(ARGS)

bench-conductor: $(VENV)/.installed servers  ## Workflows and timeouts through Conductor's REST API
	$(BIN)/python -m benchmarks.conductor $(ARGS)

bench-recovery: $(VENV)/.installed servers  ## How soon work flows again after a fault, and overload
	$(BIN)/python -m benchmarks.recovery $(ARGS)

chaos: $(VENV)/.installed servers  ## The slow fault tests, then a seeded run of faults under load
	$(BIN)/pytest -q tests/long/faults
	$(BIN)/python -m tests.long.chaos $(ARGS)

kubernetes: $(VENV)/.installed servers  ## The chart on a real API server, and the Compose file (needs micromamba)
	$(BIN)/pytest -q tests/long/kubernetes $(ARGS)

languages: $(VENV)/.installed servers  ## The Go and TypeScript examples against real services
	$(BIN)/pytest -q tests/long/languages $(ARGS)

fuzz: $(VENV)/.installed servers  ## The parsers' property tests, with many more examples
	$(BIN)/pytest -q tests/fuzz --hypothesis-profile=long --timeout=1800 $(ARGS)

github: $(VENV)/.installed servers  ## Real GitHub payloads through the wheel, with kills (needs npm)
	$(fetch_payloads)
	$(BIN)/python -m tests.long.github_payloads .bench/github/node_modules/@octokit/webhooks-examples

$(VENV)/.installed: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e '.[dev]'
	touch $@
