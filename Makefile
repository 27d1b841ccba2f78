PYTHON ?= python3
BIN := .venv/bin
# On Linux with no display, the tests of the docks get a virtual one if Xvfb is installed.
XVFB := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(if $(shell command -v xvfb-run),xvfb-run -a -s "-screen 0 1500x950x24"))

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/histonuclei demo

test: .venv/installed
	$(XVFB) $(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate napari-histonuclei

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[gui,test,lint]"
	touch $@
