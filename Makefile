PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
TYPED := build/typed/evolve
HOSTS := build/hosts

.PHONY: test test-hosts test-ui lint types demo schemas golden clean

test: lint types
	$(BIN)/pytest -q -n auto

# The real hosts, against a scripted model. Needs micromamba, for Node 24 and bubblewrap,
# and `chromium` on PATH.
test-hosts: $(VENV)/.playwright $(HOSTS)/.dsh $(HOSTS)/.claude-code $(HOSTS)/.codex $(HOSTS)/.openclaw $(HOSTS)/.dsh-web
	$(BIN)/pytest -q tests/real_hosts

# The page in a real browser. Needs `chromium` on PATH, and a font with Chinese in it.
test-ui: $(VENV)/.playwright
	$(BIN)/pytest -q tests/ui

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
	$(BIN)/python -m evolve.cli.schemas

# Accepts what the golden logs now fold to. The logs themselves stay as they are.
golden: $(VENV)/.installed
	$(BIN)/python -m tests.golden.figures

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev,frameworks]'
	touch $@

$(VENV)/.playwright: $(VENV)/.dev
	$(BIN)/pip install --quiet playwright
	touch $@

$(HOSTS)/.tools:
	micromamba create --yes --quiet --prefix $(abspath $(HOSTS))/tools --channel conda-forge \
		'nodejs>=24.16,<25' bubblewrap pnpm
	touch $@

$(HOSTS)/.dsh: $(HOSTS)/.tools
	$(PYTHON) -m venv $(HOSTS)/dsh
	$(HOSTS)/dsh/bin/pip install --quiet deepseek-harness-sdk==0.2.1rc2
	touch $@

$(HOSTS)/.openclaw: $(HOSTS)/.tools
	PATH="$(abspath $(HOSTS))/tools/bin:$$PATH" npm install --prefix $(HOSTS)/openclaw \
		--ignore-scripts --no-audit --no-fund openclaw@2026.9.6
	touch $@

# Its install script puts the program for this platform in place.
$(HOSTS)/.claude-code: $(HOSTS)/.tools
	PATH="$(abspath $(HOSTS))/tools/bin:$$PATH" npm install --prefix $(HOSTS)/claude-code \
		--no-audit --no-fund @anthropic-ai/claude-code@2.1.358
	touch $@

$(HOSTS)/.codex: $(HOSTS)/.tools
	PATH="$(abspath $(HOSTS))/tools/bin:$$PATH" npm install --prefix $(HOSTS)/codex \
		--ignore-scripts --no-audit --no-fund @openai/codex@0.177.3
	touch $@

# DSH's wheel lacks one package that its web page needs.
$(HOSTS)/.dsh-web: $(HOSTS)/.tools
	PATH="$(abspath $(HOSTS))/tools/bin:$$PATH" npm install --prefix $(HOSTS)/dsh-web \
		--ignore-scripts --no-audit --no-fund @deepseek-ai/dsh-host-directory-picker@0.1.0-rc.8
	touch $@

clean:
	rm -rf $(VENV) build *.egg-info
