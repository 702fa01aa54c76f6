VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= python3
PROTOS := $(wildcard protos/headrace/v1/*.proto)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test lint servers stubs format pins bench bench-lifecycle bench-intake bench-interfaces github

run: $(VENV)/.installed  ## Start `headrace dev` on an example and send it a delivery
	$(BIN)/python examples/tour.py

test: lint servers  ## Every check, then the tests, on private PostgreSQL and NATS servers
	$(BIN)/pytest -q -n 3

lint: $(VENV)/.installed
	$(BIN)/buf lint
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

format: $(VENV)/.installed
	$(BIN)/buf format --write
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/ruff format --quiet .

pins: $(VENV)/.installed  ## Pin the development environment in constraints.txt
	$(BIN)/uv pip compile --quiet --extra dev --no-header --no-annotate -o constraints.txt pyproject.toml

bench: $(VENV)/.installed servers  ## The reference workload on Headrace and on Restate (needs npm)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r benchmarks/requirements.txt
	npm install --silent --no-save --prefix .bench @restatedev/restate-server@1.8.1
	$(BIN)/python -m benchmarks.headline .bench/node_modules/.bin/restate-server

bench-lifecycle: $(VENV)/.installed servers  ## Timers, holding and hooks
	$(BIN)/python -m benchmarks.lifecycle

fetch_payloads = npm install --silent --no-save --prefix .bench/github @octokit/webhooks-examples@7.6.1

bench-intake: $(VENV)/.installed servers  ## Signed webhooks, and retention beside them (needs npm)
	$(fetch_payloads)
	$(BIN)/python -m benchmarks.intake

bench-interfaces: $(VENV)/.installed servers  ## Single calls through each interface
	$(BIN)/python -m benchmarks.interfaces

github: $(VENV)/.installed servers  ## Real GitHub payloads through the wheel, with kills (needs npm)
	$(fetch_payloads)
	$(BIN)/python -m tests.long.github_payloads .bench/github/node_modules/@octokit/webhooks-examples

$(VENV)/.installed: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e '.[dev]'
	touch $@
