# Every target builds what it needs. PYTHON picks the interpreter, and VENV where it is set up.
PYTHON ?= python3
VENV ?= .venv
BENCH_PYTHON ?= $(or $(shell tools/newer-python),false)
BENCH_VENV ?= .venv-bench
LOWEST_VENV ?= .venv-lowest
PYTEST_ARGS ?= -n 2
SEEDS ?= 1 2 3 4 5
QUICK_TESTS ?= circle comparison format_1 formulas input labels ladder measurements misrecorded mixture peaks prevalence priors stan_programs swaps times
BIN := $(VENV)/bin
UV := $(LOWEST_VENV)/bin/uv pip
VIGNETTES := $(basename $(notdir $(wildcard vignettes/*.py)))

.PHONY: demo test test-quick test-seeds test-lowest test-packaging lint vignettes $(addprefix vignette-,$(VIGNETTES)) calibrate prevalence activity refusals bench programs clean

demo: $(VENV)/.core
	$(BIN)/python examples/demo.py build/demo

test: $(VENV)/.test programs
	$(BIN)/pytest $(PYTEST_ARGS)

test-quick: $(VENV)/.test programs
	$(BIN)/pytest $(PYTEST_ARGS) $(QUICK_TESTS:%=tests/test_%.py)

# Every seed runs, even after one fails.
test-seeds: $(VENV)/.test programs
	@failed=; for seed in $(SEEDS); do \
		echo "STANMIX_TEST_SEED=$$seed"; \
		STANMIX_TEST_SEED=$$seed $(BIN)/pytest $(PYTEST_ARGS) --ignore tests/test_toolchain.py --ignore tests/test_packaging.py || failed="$$failed $$seed"; \
	done; test -z "$$failed" || { echo "Failed with the seeds$$failed"; exit 1; }

# The wheel doesn't depend on the versions, but the toolchain does.
test-lowest: $(LOWEST_VENV)/.lowest
	$(LOWEST_VENV)/bin/python -c "import stanmix; stanmix.setup()"
	$(LOWEST_VENV)/bin/pytest $(PYTEST_ARGS) --ignore tests/test_packaging.py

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

prevalence: $(VENV)/.core
	$(BIN)/python -m validation.prevalence $(PREVALENCE_ARGS)

activity: $(VENV)/.core
	$(BIN)/python -m validation.activity $(ACTIVITY_ARGS)

refusals: $(VENV)/.core
	$(BIN)/python -m validation.refusals $(REFUSALS_ARGS)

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

# The test tools have no lower bounds, so they go in afterwards, around the runtime versions.
# pandas 2.2 can't read the time zones of the newest dateutil.
$(LOWEST_VENV)/.lowest: pyproject.toml
	test -x $(LOWEST_VENV)/bin/pip || $(PYTHON) -m venv $(LOWEST_VENV)
	$(LOWEST_VENV)/bin/pip install --quiet uv
	echo 'python-dateutil<3' > $(LOWEST_VENV)/era.txt
	$(UV) compile --quiet --python $(LOWEST_VENV) --constraints $(LOWEST_VENV)/era.txt --resolution lowest-direct --only-binary :all: pyproject.toml > $(LOWEST_VENV)/versions.txt
	$(UV) install --quiet --python $(LOWEST_VENV) --compile-bytecode --constraints $(LOWEST_VENV)/versions.txt --editable ".[test]"
	$(LOWEST_VENV)/bin/python tools/check-lowest.py pyproject.toml
	touch $@

$(BENCH_VENV)/.bench: pyproject.toml benchmarks/requirements.txt
	test -x $(BENCH_VENV)/bin/pip || $(BENCH_PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	touch $@
