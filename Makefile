PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
TYPED := build/typed/evolve

.PHONY: test lint types demo schemas golden clean

test: lint types
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow setuptools' package-dir, so it checks the four folders linked into one package.
types: $(VENV)/.dev
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	cd $(TYPED) && ln -s ../../../evolve/* ../../../projections ../../../bench ../../../cli .
	cd $(TYPED)/.. && $(BIN)/mypy --config-file ../../pyproject.toml --strict -p evolve

demo: $(VENV)/.installed
	$(BIN)/evolve demo

schemas: $(VENV)/.installed
	$(BIN)/python -m evolve.cli.schemas schemas

# Accepts what the golden logs now fold to. The logs themselves stay as they are.
golden: $(VENV)/.installed
	$(BIN)/python -m tests.golden.figures

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

clean:
	rm -rf $(VENV) build *.egg-info
