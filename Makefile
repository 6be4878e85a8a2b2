# Each target sets up what it needs in .venv. Any Python from 3.11 to 3.14 will do.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: study lab test lint benchmarks published

study: $(VENV)/has-study
	$(BIN)/bowlab run $(ARGS)

lab: $(VENV)/has-study
	$(BIN)/jupyter lab notebooks

test: $(VENV)/has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmarks: $(VENV)/has-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

published: $(VENV)/has-study
	$(BIN)/bowlab run --preset published --out results/published $(ARGS)
	$(BIN)/python docs/publish.py results/published

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# pip would compile on one core. A file that does not compile is no fault, as it is none to pip.
$(VENV)/has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-compile --editable ".$(if $(filter-out study,$*),[$*])"
	$(BIN)/python -m compileall -qq -j0 $(VENV) bowlab || true
	touch $@
