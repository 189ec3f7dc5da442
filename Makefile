# Every target builds what it needs. PYTHON picks the interpreter, and VENV where it is set up.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BENCH_VENV ?= .venv-bench
PYTEST_ARGS ?= -n 2
SEEDS ?= 1 2 3 4 5
QUICK_TESTS ?= circle comparison format_1 formulas input labels ladder measurements misrecorded mixture peaks prevalence priors stan_programs swaps times
BIN := $(VENV)/bin
VIGNETTES := $(basename $(notdir $(wildcard vignettes/*.py)))

.PHONY: demo test test-quick test-seeds test-packaging lint vignettes $(addprefix vignette-,$(VIGNETTES)) calibrate prevalence activity refusals bench programs clean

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
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14))" || { echo "stanmix needs Python 3.14: install it, or name it in PYTHON."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.vignettes: $(VENV)/.%: $(VENV)/.core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(BENCH_VENV)/.bench: pyproject.toml benchmarks/requirements.txt
	test -x $(BENCH_VENV)/bin/pip || $(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	touch $@
