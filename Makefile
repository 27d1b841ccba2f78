VENV ?= .venv
QT ?= pyqt6
BIN := $(VENV)/bin
UV := .uv/bin/uv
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

$(VENV)/installed: pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --allow-existing --seed $(VENV)
	$(UV) pip install --quiet --compile-bytecode --python $(VENV) --editable ".[test,lint]" "napari[$(QT)]"
	touch $@

# uv finds the Python that .python-version names, and fetches it where it is missing.
$(UV):
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet uv
