PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test golden lint clean

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	mkdir -p build/demo
	$(BIN)/python examples/make_pump_log.py build/demo/pump.csv
	$(BIN)/rbfgen train build/demo/pump.csv -o build/demo/pump.json
	$(BIN)/rbfgen export build/demo/pump.json --target cortex-m -o build/demo
	$(BIN)/rbfgen verify build/demo/pump.json --target host --source build/demo

test: setup
	$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

golden: setup
	$(BIN)/python -m tests.emit.test_golden

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf build dist
