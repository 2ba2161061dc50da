PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test test-release test-slow lint bench docs

install: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/orderwood screen optdigits --threshold 0.75
	$(BIN)/orderwood tree myoblasts --root 0
	$(BIN)/orderwood compare glass --trees 100

# The tests start hundreds of commands, which would each compile the source where Python may not cache it.
test: $(READY)
	$(BIN)/python -m compileall -q cli datasets engine storage
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-release: $(READY)
	$(BIN)/pytest -m release

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/as-installed $(BIN)/mypy -p orderwood
	.ci/as-installed $(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

docs: $(READY)
	$(BIN)/python docs/reference.py
