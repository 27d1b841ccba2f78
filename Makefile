PYTHON ?= python3
VENV ?= .venv
QT ?= pyqt6
BIN := $(VENV)/bin
# On Linux with no display, the tests of the docks get a virtual one if Xvfb is installed.
XVFB := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(if $(shell command -v xvfb-run),xvfb-run -a -s "-screen 0 1500x950x24"))

.PHONY: demo test lint

demo: $(VENV)/installed
	$(BIN)/histonuclei demo

test: $(VENV)/installed
	$(XVFB) $(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate napari-histonuclei

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]" "napari[$(QT)]"
	touch $@
