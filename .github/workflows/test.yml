name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint

  test:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        include:
          - {python: "3.11", qt: pyqt6}
          - {python: "3.13", qt: pyside6}
    env:
      HISTONUCLEI_REQUIRE_WINDOW: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - run: python -m pip install ".[test]" "napari[${{ matrix.qt }}]"
      - run: python -m pytest
