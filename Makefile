PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test

demo: $(VENV)/installed
	$(BIN)/torch-nary fit torch_nary/datasets/cast.csv --out runs/demo
	@echo; echo "Who else might play in Harbour Lights?"
	$(BIN)/torch-nary predict runs/demo --relation cast --role actor --given "film=Harbour Lights" --new-only -k 5

test: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

# torch goes first and alone, so that no other package chooses its build.
$(VENV)/installed: setup.py requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements-dev.txt "$$(grep '^torch==' requirements-dev.txt)"
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	touch $@
