PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
SHAPE := build/installed/forecase
# Much of a test is waiting for servers, so more run at once than a small machine has cores.
TESTS ?= --numprocesses 3 --dist loadfile

.PHONY: setup shape demo check test test-lowest test-newest bench soak endurance dashboards schemas services services-stop

setup: .venv/installed shape

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# mypy, import-linter and editors need the package in the shape that it has once installed.
shape:
	@rm -rf $(SHAPE) && mkdir -p $(SHAPE)
	@ln -s $(addprefix ../../../,$(wildcard forecase/*) models stream train) $(SHAPE)

demo: setup
	$(BIN)/forecase demo

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SHAPE) deploy benchmarks
	cd build/installed && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

test: setup
	$(BIN)/python -m tests.support.precompile
	$(BIN)/pytest $(TESTS)

# Every dependency at its lower bound in pyproject.toml.
test-lowest:
	$(PYTHON) -m venv build/lowest
	grep -v '^requires' pyproject.toml | grep -o '[^" ]*>=[^"]*' | sed 's/>=/==/' > build/lowest/pins
	build/lowest/bin/pip install --quiet --requirement build/lowest/pins --editable '.[dev]'
	build/lowest/bin/pytest $(TESTS)

test-newest:
	$(NEWEST_PYTHON) -m venv build/newest
	build/newest/bin/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
	build/newest/bin/pytest $(TESTS)

# make bench LOG=logs PARTS="rivals latency"
bench: setup
	$(BIN)/python -m benchmarks.speed $(if $(LOG),--log $(LOG)) $(PARTS)

soak: setup
	$(BIN)/python -m tests.soak

endurance: setup
	$(BIN)/python -m tests.soak.endurance

dashboards: setup
	$(BIN)/python -m deploy.dashboards

schemas: setup
	$(BIN)/python -m deploy.schemas

services:
	$(PYTHON) -m deploy.servers start

services-stop:
	$(PYTHON) -m deploy.servers stop
