PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed .venv/.kernels
KERNELS := $(wildcard engine/ordinal/machine.py engine/ordinal/s*.py engine/hierarchy/forest_*.py)

.PHONY: install demo test test-slow lint bench

install: $(READY)

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# numba's cache does not notice a change in a file that a kernel calls into.
.venv/.kernels: $(KERNELS) | .venv/.installed
	rm -f engine/*/__pycache__/*.nb[ci]
	touch $@

demo: $(READY)
	$(BIN)/orderwood screen optdigits --threshold 0.75
	$(BIN)/orderwood compare glass --trees 100

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/as-installed $(BIN)/mypy -p orderwood
	.ci/as-installed $(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m benchmarks
