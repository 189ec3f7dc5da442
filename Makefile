# Every target builds what it needs. PYTHON picks the interpreter, and VENV where it is set up.
PYTHON ?= python3
VENV ?= .venv
BENCH_PYTHON ?= $(or $(shell tools/newer-python),false)
BENCH_VENV ?= .venv-bench
PYTEST_ARGS ?= -n 2
BIN := $(VENV)/bin
VIGNETTES := $(basename $(notdir $(wildcard vignettes/*.py)))

.PHONY: demo test test-packaging lint vignettes $(addprefix vignette-,$(VIGNETTES)) calibrate bench programs clean

demo: $(VENV)/.core
	$(BIN)/python examples/demo.py build/demo

test: $(VENV)/.test programs
	$(BIN)/pytest $(PYTEST_ARGS)

# Run first on an empty cache, this shows that an installed wheel sets Stan up by itself.
test-packaging: $(VENV)/.test
	$(BIN)/pytest tests/test_packaging.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

vignettes: $(addprefix vignette-,$(VIGNETTES))

$(addprefix vignette-,$(VIGNETTES)): vignette-%: $(VENV)/.vignettes
	mkdir -p build/vignettes
	$(BIN)/jupytext --quiet --to ipynb --output build/vignettes/$*.ipynb vignettes/$*.py
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter nbconvert --log-level ERROR --execute --to html build/vignettes/$*.ipynb

calibrate: $(VENV)/.core
	$(BIN)/python -m validation.calibration $(CALIBRATE_ARGS)

bench: $(BENCH_VENV)/.bench
	$(BENCH_VENV)/bin/python -m benchmarks $(BENCH_ARGS)

programs: $(VENV)/.core
	$(BIN)/python -c "import stanmix; stanmix.setup()"

clean:
	rm -rf build

$(VENV)/.core: pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'stanmix needs Python 3.11 or later: set PYTHON.')"
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.vignettes: $(VENV)/.%: $(VENV)/.core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(BENCH_VENV)/.bench: pyproject.toml benchmarks/requirements.txt
	test -x $(BENCH_VENV)/bin/pip || $(BENCH_PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	touch $@
