PYTHON ?= python3
OUT ?= results/supplement
BIN := .venv/bin

.PHONY: install study test lint bench docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[gl,onnx,slurm,dev]"
	touch $@

study: install
	$(BIN)/gazerig study supplement --out "$(OUT)" $(ARGS)

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python benchmarks/product.py
	$(BIN)/python benchmarks/rendering.py
	$(BIN)/python benchmarks/training.py

docs: install
	$(BIN)/python docs/generate.py
