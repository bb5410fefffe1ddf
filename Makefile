PYTHON ?= python$(shell read version < .python-version; echo $$version)
OUT ?= results/supplement
CUDA ?= $(shell command -v nvidia-smi 2>/dev/null)
ROOMS := common geometry synth train3d implicit trackers studies
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install study test links lint bench docs viewer

install: .venv/installed $(if $(CUDA),.venv/installed-cuda)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --editable ".[gl,onnx,slurm,dev]"
	touch $@

.venv/installed-cuda: .venv/installed
	$(PIP_INSTALL) --editable ".[cuda]"
	touch $@

study: install
	$(BIN)/gazerig study supplement --out "$(OUT)" $(ARGS)

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

links:
	@for room in $(ROOMS); do test -f gazerig/$$room/__init__.py || { \
		echo "gazerig/$$room is not a link; run: git config core.symlinks true && git checkout gazerig"; \
		exit 1; }; done

lint: links install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

bench: install
	$(BIN)/python benchmarks/product.py
	$(BIN)/python benchmarks/rendering.py
	$(BIN)/python benchmarks/training.py

docs: install
	$(BIN)/python docs/generate.py

viewer: install
	$(BIN)/python -m gazerig.train3d.sight.teaching
