# `make demo` and `make test` set everything up; they need Python 3.10 or later and a Rust toolchain.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

.PHONY: demo test test-slow test-browser test-r lint docs wheel pure-wheel clean

demo: $(VENV)/.installed
	$(BIN)/fullcond example marriages

test: lint docs
	PYO3_PYTHON=$(BIN)/python cargo test --quiet --locked --release
	$(BIN)/pytest --quiet --numprocesses auto

test-slow: $(VENV)/.developing
	$(BIN)/pytest --quiet --capture=no tests/slow/*.py

test-browser: $(VENV)/.developing
	$(BIN)/python -m pip install --quiet jupyterlab playwright
	$(BIN)/pytest --quiet tests/browser/*.py

R_PACKAGES := coda dplyr knitr reticulate rmarkdown testthat
test-r: export PATH := $(abspath target/r/bin):$(PATH)
test-r: export RETICULATE_PYTHON := $(BIN)/python
test-r: export FULLCOND_MANUAL := $(abspath docs/r.md)
test-r: export R_PROFILE_USER := $(abspath r/tools/offline.R)
test-r: $(VENV)/.installed
	Rscript -e 'for (name in commandArgs(TRUE)) loadNamespace(name)' $(R_PACKAGES) 2> /dev/null || \
	  micromamba create --quiet --yes --prefix $(abspath target/r) --channel conda-forge $(R_PACKAGES:%=r-%) r-r2jags
	mkdir -p target/r-check
	cd target/r-check && R CMD build ../../r && R CMD check --no-manual fullcond_*.tar.gz
	grep -A 9 '^> if' target/r-check/fullcond.Rcheck/tests/testthat.Rout
	grep -x 'Status: OK' target/r-check/fullcond.Rcheck/00check.log

lint: $(VENV)/.developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --quiet --locked --release --all-targets -- --deny warnings

docs: $(VENV)/.developing
	$(BIN)/mkdocs build

wheel: $(VENV)/.developing
	rm -rf target/wheel
	$(BIN)/maturin build --release --out target/wheel
	mkdir -p dist
	cp target/wheel/*.whl dist
	$(MAKE) pure-wheel FROM=target/wheel

# A platform's wheel less the extension, so that the two cannot differ in anything else.
pure-wheel:
	rm -rf target/pure
	$(BIN)/wheel unpack --dest target/pure $(FROM)/*.whl
	rm target/pure/*/fullcond/_kernels*
	$(BIN)/wheel pack --dest-dir target/pure target/pure/*/
	$(BIN)/wheel tags --remove --python-tag py3 --abi-tag none --platform-tag any target/pure/*.whl
	cp target/pure/*.whl dist

clean:
	rm -rf $(VENV) target dist site python/fullcond/_kernels*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml $(RUST_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.developing: pyproject.toml $(RUST_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
