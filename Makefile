PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test torch lint docs bench

demo: .venv/.user
	$(BIN)/sparsecast demo

# A process to a core, so BLAS's own threads would only get in the way.
test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# With it, `make test` runs the PyTorch tests too. Point pip at PyTorch's CPU builds first: the usual build for
# Linux brings gigabytes of CUDA.
torch: .venv/.dev
	$(BIN)/python -m pip install -q torch

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# adelie asks for NumPy 1 but runs on NumPy 2, so it is installed without its pins. It builds from source, which
# takes a C++ compiler and Eigen (Debian's libeigen3-dev).
bench: .venv/.bench
	CPLUS_INCLUDE_PATH=/usr/include/eigen3 $(BIN)/python -m pip install -q --no-deps adelie
	$(BIN)/python -m benchmarks $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.user: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
