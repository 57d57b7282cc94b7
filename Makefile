PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
SMOKE := tests/test_smoke.py tests/calendars tests/config/test_loading.py tests/files tests/runtime \
	tests/exchange/remote/test_client.py tests/exchange/server/test_privacy.py tests/service/test_logs.py
SHIPPED := pyproject.toml $(wildcard config/*.* config/plugins/*.py systemd/*)

.PHONY: run test lint extras lowest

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

# A smoke test with each library that pyproject.toml names at its lower bound.
lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(LOWEST) pytest hypothesis openpyxl
	PYTHONDONTWRITEBYTECODE= NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest --quiet $(SMOKE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SHIPPED) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: $(SHIPPED) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
