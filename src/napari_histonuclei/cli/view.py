"""histonuclei view and histonuclei demo"""

import os
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from napari_histonuclei.cli.terminal import say
from napari_histonuclei.core.errors import HistonucleiError


def view(
    path: Annotated[
        Path | None, typer.Argument(metavar="IMAGE|PROJECT", exists=True, help="What to open.")
    ] = None,
) -> None:
    """Open napari with the docks."""
    if obstacle := _why_no_window():
        raise HistonucleiError(obstacle)
    _launch(path=path)


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the results here, and open no window.")
    ] = None,
) -> None:
    """Outline a sample: in napari, or with no display, into files."""
    if out is None and not (obstacle := _why_no_window()):
        _launch(demo=True)
        return
    from napari_histonuclei.jobs.demo import write_demo

    if out is None:
        say(obstacle)
    out = out or Path("demo")
    say(
        f"Outlined {write_demo(out)} nuclei of the synthetic sample. See {out / 'synthetic.overlay.png'}."
    )


def _why_no_window() -> str:
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        return "There is no display to open a window on."
    if not (find_spec("PyQt6") or find_spec("PySide6")):
        return "A window needs Qt: pip install PyQt6"
    return ""


def _launch(**arguments: object) -> None:
    # The window is the other door on this floor, so it is reached by its entry point.
    (window,) = entry_points(group="napari_histonuclei", name="window")
    window.load()(**arguments)
