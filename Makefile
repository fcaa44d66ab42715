# `make demo` and `make test` set everything up; they need Python 3.10 or later, and `make test` needs Rust.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
# Empty if there is no cargo, or only one too old to read Cargo.toml.
HAS_RUST := $(shell RUSTUP_AUTO_INSTALL=0 cargo metadata --no-deps --format-version 1 2> /dev/null)
# Where there is no cargo, maturin would download a toolchain unasked.
export MATURIN_NO_INSTALL_RUST := 1

.PHONY: demo test test-slow test-browser test-r test-arm test-windows lint docs wheel pure-wheel clean

demo: $(VENV)/$(if $(HAS_RUST),.installed,.without-rust)
	"$(BIN)/python" -m fullcond example marriages
	@test -e python/fullcond/_kernels.abi3.so || printf '\n%s\n%s\n' \
	  'That ran in numpy alone, as `$(VENV)/bin/python -m fullcond`. For the fast kernels,' \
	  'install Rust 1.89 or later from https://rustup.rs, and run `make demo` again.'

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

test-arm: wheel
	tests/platforms/arm.sh --quiet tests/kernels tests/posteriors/test_analytic.py

test-windows: wheel
	tests/platforms/windows.sh --quiet tests/platforms/windows.py tests/test_portability.py tests/results/test_migration.py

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

$(VENV)/bin/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Name Python 3.10 or later, as in `make demo PYTHON=python3.12`.")'
	$(PYTHON) -m venv $(VENV)

# maturin cannot install without cargo, so this installs the dependencies and puts the source on Python's path.
$(VENV)/.without-rust: pyproject.toml | $(VENV)/bin/python
	"$(BIN)/python" -m pip install --quiet tomli
	"$(BIN)/python" -c 'import tomli; print(*tomli.load(open("$<", "rb"))["project"]["dependencies"], sep="\n")' > $(VENV)/requirements.txt
	"$(BIN)/python" -m pip install --quiet --requirement $(VENV)/requirements.txt
	echo "$(CURDIR)/python" > "$$("$(BIN)/python" -c 'import site; print(site.getsitepackages()[0])')/fullcond.pth"
	touch $@

$(VENV)/.installed: pyproject.toml $(RUST_SOURCES) | $(VENV)/bin/python
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

$(VENV)/.developing: pyproject.toml $(RUST_SOURCES) | $(VENV)/bin/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
