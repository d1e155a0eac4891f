PYTHON ?= python3
BIN := .venv/bin
# Small models run faster as one process a core than as one with threads.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: install app demo test test-system test-newest lint constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

app: install
	$(BIN)/gaussmarker app

demo: install
	$(BIN)/python examples/tracing_demo.py demo/tracing
	$(BIN)/python examples/watermark_demo.py demo/watermark
	$(BIN)/python examples/audit_demo.py demo/audit

test: install
	$(PYTEST) -m 'not system and not newest'

test-system: install
	$(PYTEST) -m system

# Marking rests on the names of pipelines' keywords. constraints.txt has the oldest diffusers that is
# allowed, and this has the newest. torchao is kept apart, since diffusers imports it wherever it is.
test-newest: install
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/newest diffusers==0.44.0 torchao==0.18.0
	PYTHONPATH=.venv/newest $(PYTEST) $(addprefix tests/pipelines/test_,catching.py families.py spreading.py)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what is installed. A local version such as +cpu is dropped, so that any build matches.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
