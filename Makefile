PYTHON ?= python3
BIN := .venv/bin
SHIPPED := pyproject.toml $(wildcard config/*.* config/plugins/*.py systemd/*)

.PHONY: run test lint extras

run: .venv/installed
	$(BIN)/crawler run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The optional strategies and the Chronos models, whose tests are skipped without them.
extras: .venv/installed-dev
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[all]'
	$(BIN)/python -c "from huggingface_hub import snapshot_download as get; get('amazon/chronos-2'); get('amazon/chronos-bolt-tiny')"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SHIPPED) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: $(SHIPPED) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
