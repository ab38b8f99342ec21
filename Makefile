PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JOBS ?= auto

.PHONY: demo test test-slow lint docs tables answers

demo: $(VENV)/.installed
	$(BIN)/devlint check --exit-zero examples/tagger.py
	$(BIN)/devlint fix examples/tagger.py; test $$? -eq 1

test: MARKED = not slow
test-slow: MARKED = slow
# Where Python is told to write no bytecode, each process of a test would compile devlint again.
test test-slow: $(VENV)/.dev $(VENV)/.torch
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -q -n $(JOBS) --dist worksteal -m '$(MARKED)'

lint: $(VENV)/.dev $(VENV)/.torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/devlint rule --all > docs/rules.md
	$(BIN)/python scripts/list_excuses.py > docs/excuses.md
	$(BIN)/python scripts/screenshot.py

tables: $(VENV)/.dev $(VENV)/.torch
	$(BIN)/python scripts/generate_tables.py

answers: $(VENV)/.dev $(VENV)/.torch
	$(BIN)/python scripts/record_answers.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@

# torch goes in first, so that the others don't pull in a newer one. The pretend GPU needs this one.
$(VENV)/.torch: | $(VENV)/.installed
ifndef NO_TORCH
	$(BIN)/python -m pip install -q torch==2.13.0
	$(BIN)/python -m pip install -q torch==2.13.0 numpy lightning pytorch-lightning pyro-ppl transformers accelerate
	touch $@
endif
