# Each target does its own set-up. It needs only Python 3.11 or newer.
PYTHON ?= python3
ENGINE ?= docker
IMAGE ?= hardness-monitor:0.2.0
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Numerical libraries would start a thread for each core in every test process.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test lowest lint docs kafka image chaos bench quality fuzz language-models pin

demo: .venv/installed  ## ARGS=--keep-running serves the review page
	@$(BIN)/hardness-monitor demo $(ARGS)

test: .venv/installed-dev  ## ARGS='-m "not long"' adds the slow tests, as CI does
	$(ONE_THREAD) $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not slow and not long" $(ARGS)

# Between them, these use every direct dependency. The Hive tests are left out: DuckDB 1.4.0 can fail to write their input.
LOWEST_TESTS := $(addprefix tests/, \
	monitor/formats monitor/web monitor/transport monitor/test_settings.py monitor/test_store.py \
	monitor/cli/test_fit_and_score.py monitor/first_day/test_init.py monitor/labels \
	history/test_recording.py history/test_outcomes.py::test_a_report_by_a_column_and_for_a_period \
	history/test_outcomes.py::test_it_runs_on_s3 promises/test_stored_history.py promises/test_stored_snapshots.py \
	reference/data/tables reference/measures/test_ensembles.py reference/stream/test_drift.py \
	reference/reports/test_report.py reference/reports/test_study.py::test_parallel_folds_give_the_same_results)

lowest: .venv/installed-dev  ## quick tests at the lowest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/lowest
	$(BIN)/uv pip compile --quiet --python .cache/lowest/bin/python --resolution lowest-direct \
		--extra postgres --extra remote --extra s3 --extra registry --extra msk pyproject.toml > .cache/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .cache/lowest/bin/python --requirement .cache/lowest/pins.txt \
		--editable . pytest pytest-xdist hypothesis pyyaml
	$(ONE_THREAD) NUMBA_CACHE_DIR=.cache/lowest/numba .cache/lowest/bin/python -m pytest \
		-m "not slow and not kafka" -k "not hive_partitions" $(or $(ARGS),--numprocesses 2 --dist loadfile $(LOWEST_TESTS))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev  ## the reference pages, and the manual as a site in .cache/manual; ARGS=serve shows it
	$(BIN)/python -m manual
	$(BIN)/mkdocs $(or $(ARGS),build) --strict

kafka: .venv/installed  ## Apache Kafka on 127.0.0.1:9092, until Ctrl-C
	$(BIN)/python -m deploy.kafka.broker

image:  ## build the image, and run the demo in it; ENGINE may also be podman or buildah
	sh deploy/try-image.sh $(ENGINE) $(IMAGE) $(ARGS)

chaos: .venv/installed-dev  ## the long chaos suite
	$(ONE_THREAD) $(BIN)/python -m tests.chaos $(ARGS)
	$(if $(ARGS),,$(ONE_THREAD) $(BIN)/python -m tests.chaos.decisions)
	$(if $(ARGS),,$(ONE_THREAD) $(BIN)/python -m tests.chaos.curators)
	$(if $(ARGS),,$(MAKE) test ARGS="-m long")

bench: .venv/installed-dev  ## speed, latency and memory
	$(ONE_THREAD) $(BIN)/python -m benchmarks.speed $(ARGS)
	$(ONE_THREAD) $(BIN)/python -m benchmarks.history
	$(ONE_THREAD) $(BIN)/python -m benchmarks.desk
	$(ONE_THREAD) $(BIN)/python -m benchmarks.cluster
	$(ONE_THREAD) $(BIN)/python -m benchmarks.decisions
	$(ONE_THREAD) $(BIN)/python -m benchmarks.monitors
	$(ONE_THREAD) $(BIN)/python -m benchmarks.files

quality: .venv/installed-dev  ## needs HARDNESS_TEST_DATA
	$(ONE_THREAD) $(BIN)/python -m benchmarks.real_logs
	$(ONE_THREAD) $(BIN)/python -m benchmarks.new_class
	$(ONE_THREAD) $(BIN)/python -m benchmarks.production
	$(ONE_THREAD) $(BIN)/python -m benchmarks.quality
	$(ONE_THREAD) $(BIN)/python -m benchmarks.approximate
	$(ONE_THREAD) $(BIN)/python -m benchmarks.costs
	$(ONE_THREAD) $(BIN)/python -m benchmarks.streams
	$(ONE_THREAD) $(BIN)/python -m benchmarks.audit
	$(ONE_THREAD) $(BIN)/python -m benchmarks.reviewers
	$(ONE_THREAD) $(BIN)/python -m benchmarks.broken_columns
	$(ONE_THREAD) $(BIN)/python -m benchmarks.column_watch
	$(ONE_THREAD) $(BIN)/python -m benchmarks.slices
	$(ONE_THREAD) $(BIN)/python -m benchmarks.capacity
	$(ONE_THREAD) $(BIN)/python -m benchmarks.canary
	$(ONE_THREAD) $(BIN)/python -m benchmarks.alarms

language-models: .venv/installed-dev  ## needs HARDNESS_TEST_DATA, Chromium and the model hub
	$(ONE_THREAD) $(BIN)/python -m benchmarks.language_models

fuzz: .venv/installed-dev  ## each parser in turn; NAMES picks some, and SECONDS is the time for each
	@$(INSTALL) --editable '.[fuzz]'
	for name in $(or $(NAMES),$$($(BIN)/python -c "from tests.fuzz import TARGETS; print(*TARGETS)")); do \
		$(ONE_THREAD) $(BIN)/python -m tests.fuzz $$name --seconds $(or $(SECONDS),600) || exit; done

pin: .venv/installed-dev  ## rewrite constraints.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv ..." >&2
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools ..." >&2
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
