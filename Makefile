EXPERIMENT ?= paper
BACKEND ?= auto
PYTHON ?= python3

BIN := .venv/bin
UV := .tools/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --fork-strategy fewest \
	--no-header --no-annotate

# The shell reads these from its environment, so a path with spaces or quotes stays one word.
export EXPERIMENT BACKEND SCENARIO DATA OUT SEEDS

.PHONY: help install pretrained experiment paper down test test-docker test-slow benchmark pins

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

install: .venv/installed ## Make .venv, with the fedload command

pretrained: .venv/installed-pretrained ## Add Chronos and PyTorch to .venv, for the pretrained baseline

experiment: install ## Run an experiment: SCENARIO=1..4, EXPERIMENT=, DATA=, BACKEND=, OUT=
	@$(BIN)/fedload run "$$EXPERIMENT" --backend "$$BACKEND" $${SCENARIO:+--scenario "$$SCENARIO"} \
		$${DATA:+--data "$$DATA"} $${OUT:+--out "$$OUT"}

paper: install ## The first paper's Tables II to V, from all four scenarios: DATA=, OUT=, SEEDS=
	@$(BIN)/fedload sweep paper --vary scenario=1,2,3,4 --seeds "$${SEEDS:-1}" --paper-tables \
		$${DATA:+--data "$$DATA"} $${OUT:+--out "$$OUT"}

down: ## Stop the testbed and keep its results
	docker compose down --remove-orphans

test: .venv/installed-dev ## Lint, types and tests; needs no Docker
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/python -m compileall -q shared server scripts # the tests start many processes
	$(BIN)/pytest -n 2 --dist loadfile

test-docker: .venv/installed-dev ## The tests that boot Compose
	$(BIN)/pytest -m docker

test-slow: .venv/installed-dev .peers/installed pretrained ## The slower tests, against other programs
	$(BIN)/pytest -m slow -n 2 --dist loadfile

benchmark: .venv/installed-dev .race/installed ## Race against Flower: DATA=
	$(BIN)/python scripts/benchmarks/race.py "$${DATA:-bundled:fontana}"

pins: $(UV) ## Pin the requirements again after a change to pyproject.toml
	$(COMPILE) pyproject.toml --extra ray --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt -o requirements/fedload.txt
	$(COMPILE) --group server -c requirements/dev.txt -o requirements/server.txt
	$(COMPILE) --group client -c requirements/dev.txt -o requirements/client.txt
	$(COMPILE) --group peers -o requirements/peers.txt
	$(COMPILE) --group race -o scripts/benchmarks/peer/pins.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

# uv finds or fetches a Python that TensorFlow supports, whatever the system's own is.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet --allow-existing --python '>=3.11,<3.14' .venv

.venv/installed: pyproject.toml requirements/fedload.txt | $(BIN)/python $(UV)
	@echo "Installing fedload into .venv"
	@$(INSTALL) -r requirements/fedload.txt
	@$(INSTALL) --no-deps --editable .
	@touch $@

.venv/installed-dev: .venv/installed requirements/dev.txt
	@$(INSTALL) -r requirements/dev.txt
	@touch $@

# PyTorch has a build for each kind of processor, so pip chooses one by the machine's own settings.
.venv/installed-pretrained: .venv/installed
	@.tools/bin/pip --python .venv install --quiet -c requirements/dev.txt torch==2.13.0 chronos-forecasting==3.0.0
	@touch $@

.peers/installed: requirements/peers.txt | $(UV)
	@$(UV) venv --quiet --allow-existing --python '>=3.11,<3.14' .peers
	@$(UV) pip install --quiet --python .peers -r requirements/peers.txt
	@touch $@

.race/installed: scripts/benchmarks/peer/pins.txt | $(UV)
	@$(UV) venv --quiet --allow-existing --python '>=3.11,<3.14' .race
	@$(UV) pip install --quiet --compile-bytecode --python .race -r scripts/benchmarks/peer/pins.txt
	@touch $@
