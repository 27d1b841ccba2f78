"""Opens napari with the docks, for `histonuclei view` and `histonuclei demo`."""

import gc
import warnings
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtWidgets import QApplication
from vispy.visuals import LineVisual

from napari_histonuclei.samples.synthetic import synthetic_tissue

DOCKS = ("Segment", "Stages", "Correct", "Measure", "Classify", "Batch")


def open_docks(viewer: Any) -> dict[str, Any]:
    """As tabs, with Segment in front."""
    opened = {
        name: viewer.window.add_plugin_dock_widget("napari-histonuclei", name, tabify=True)
        for name in DOCKS
    }
    QApplication.processEvents()
    opened["Segment"][0].raise_()
    return {name: dock for name, (_, dock) in opened.items()}


def open_window() -> dict[str, Any]:
    """The docks of a new viewer, for a process that is ours alone."""
    # napari leaves these to the first layer, which then holds the window for half a second.
    napari.layers.Labels(np.zeros((1, 1), np.uint8))
    LineVisual(method="agg")
    docks = open_docks(napari.Viewer(title="HistoNuclei"))
    # The learners silence this themselves, but the window's thread can reset the filters meanwhile.
    warnings.filterwarnings("ignore", "lbfgs failed to converge")
    gc.freeze()  # or each full collection searches all that was imported, for 0.2 s
    # One still takes half of that, and napari starts its own whenever a layer goes.
    gc.set_threshold(*gc.get_threshold()[:2], 300)
    return docks


def run(path: Path | None = None, demo: bool = False) -> None:
    segment = open_window()["Segment"]
    if demo:
        segment.workspace.open_image(synthetic_tissue().image)
        segment.run()
    elif path:
        segment.project_bar.open(path)
    napari.run()
