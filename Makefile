PYTHON ?= python$(shell cat .python-version)
ADELIE_PYTHON ?= python3.12
BIN := .venv/bin

.PHONY: demo test torch lint docs pictures train bench

demo: .venv/.user
	$(BIN)/sparsecast demo

# A process to a core, so BLAS's own threads would only get in the way.
test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# With it, `make test` runs the PyTorch tests too. Point pip at PyTorch's CPU builds first: the usual build for
# Linux brings gigabytes of CUDA.
torch: .venv/.dev
	$(BIN)/python -m pip install -q --no-compile torch

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

pictures: .venv/.dev
	$(BIN)/python tests/pages.py

# The photographs come in two of Debian's packages, which are unpacked and not installed.
train: .venv/.train
	mkdir -p .venv/photographs
	cd .venv/photographs && apt-get download endless-sky-data lomiri-wallpapers-16.04
	cd .venv/photographs && for package in *.deb; do dpkg -x $$package .; done
	$(BIN)/python -m training .venv/photographs

bench: .venv/.bench .venv/adelie/.ready
	$(BIN)/python -m benchmarks $(ROWS)

# adelie has no build past Python 3.12. It asks for NumPy 1 but runs on NumPy 2, so it comes without its pins.
.venv/adelie/.ready: | $(BIN)/python
	$(ADELIE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q "ipython<9" matplotlib pandas scikit-learn tqdm
	$(@D)/bin/python -m pip install -q --no-deps adelie
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.user: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev .venv/.bench .venv/.train: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e ".[$*]"
	touch $@
