PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo test lint wheel bench chaos

demo: .venv/demo.installed
	$(BIN)/pyresque demo

# Most tests wait on other processes, so there are more test workers than cores.
# Collecting once beforehand leaves bytecode, which spares each of them compiling the tests.
test: .venv/dev.installed
	@scripts/install-programs redis-server php openssl pg_ctl
	@PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --collect-only >/dev/null || true
	$(BIN)/pytest -n 6 --dist worksteal --quiet

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel:
	scripts/check-install $(PYTHON)

bench: .venv/dev.installed .venv-peers/installed
	$(BIN)/python -m benchmarks

chaos: .venv/dev.installed
	CHAOS_THOROUGH=1 $(BIN)/pytest --quiet tests/faults/test_chaos.py -k broken
	$(BIN)/python -m chaos

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing pyresque[$*] into .venv"
	@$(INSTALL) --editable '.[$*]'
	@touch $@

.venv-peers/installed: benchmarks/requirements.txt benchmarks/package.json
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/requirements.txt
	-npm install --no-package-lock --prefix benchmarks
	@touch $@
