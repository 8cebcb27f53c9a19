export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)
PYTHON ?= python$(shell cat .python-version)
INSTALLED := .venv/.installed
CRATE := --manifest-path labeler_rs/Cargo.toml

.PHONY: install demo test lint

install: $(INSTALLED)

demo: $(INSTALLED)
	.venv/bin/metasplice demo --out demo

test: $(INSTALLED)
	cargo test $(CRATE) --locked --quiet
	.venv/bin/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	cargo fmt $(CRATE) --check
	cargo clippy $(CRATE) --locked --all-targets --all-features -- -D warnings

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet uv

$(INSTALLED): pyproject.toml labeler_rs/Cargo.toml labeler_rs/Cargo.lock $(shell find labeler_rs/src -name '*.rs') | .venv/bin/uv
	.venv/bin/uv pip install --quiet --compile-bytecode --python .venv --reinstall-package metasplice --editable '.[dev]'
	touch $@
