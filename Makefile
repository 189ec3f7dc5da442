# Every target builds what it needs. PYTHON picks the interpreter, and VENV where it is set up.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BENCH_VENV ?= .venv-bench
PYTEST_ARGS ?= -n 2
SEEDS ?= 1 2 3 4 5
QUICK_TESTS ?= arviz circle comparison format_1 formulas input labels ladder measurements misrecorded mixture peaks prevalence priors stan_programs swaps times
BIN := $(VENV)/bin
VIGNETTES := $(basename $(notdir $(wildcard vignettes/*.py)))
NOTEBOOKS := $(VIGNETTES:%=build/vignettes/%.ipynb)

.PHONY: demo test test-quick test-seeds test-packaging test-wheel wheel lint docs vignettes $(addprefix vignette-,$(VIGNETTES)) calibrate prevalence activity refusals bench programs clean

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

# Run first on an empty cache, this shows that an install from source sets Stan up by itself.
test-packaging: $(VENV)/.test
	$(BIN)/pytest tests/test_packaging.py

test-wheel: $(VENV)/.test wheel
	$(BIN)/pytest tools/test_wheel.py

wheel: $(VENV)/.wheel
	rm -rf dist
	$(BIN)/python tools/build_wheel.py dist

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

vignettes: $(addprefix vignette-,$(VIGNETTES))

$(addprefix vignette-,$(VIGNETTES)): vignette-%: build/vignettes/%.html

$(NOTEBOOKS:.ipynb=.html): %.html: %.ipynb
	$(BIN)/jupyter nbconvert --log-level ERROR --to html $<

# The only step that runs a vignette. Its own page and the site's both show this notebook.
$(NOTEBOOKS): build/vignettes/%.ipynb: vignettes/%.py $(shell find src stan -name '*.py' -o -name '*.stan*') | $(VENV)/.vignettes
	$(BIN)/jupytext --quiet --to ipynb --output - $< | PATH="$(abspath $(BIN)):$$PATH" \
		$(BIN)/jupyter nbconvert --log-level ERROR --KernelManager.transport=ipc --stdin --execute --to notebook --output-dir $(@D) --output $*

# From scratch, since Sphinx checks only the pages that it reads again.
docs: $(VENV)/.docs $(NOTEBOOKS)
	rm -rf build/site build/sphinx
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/sphinx . build/site
	@echo "Open build/site/index.html"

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
	rm -rf build dist

$(VENV)/.core: pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14))" || { echo "stanmix needs Python 3.14: install it, or name it in PYTHON."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs $(VENV)/.vignettes $(VENV)/.wheel: $(VENV)/.%: $(VENV)/.core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(BENCH_VENV)/.bench: pyproject.toml benchmarks/requirements.txt
	test -x $(BENCH_VENV)/bin/pip || $(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	touch $@
