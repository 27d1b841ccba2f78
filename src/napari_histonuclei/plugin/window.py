"""Opens napari with the docks, for `histonuclei view` and `histonuclei demo`."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_histonuclei.samples.synthetic import PIXEL_SIZE_UM, synthetic_tissue

DOCKS = ("Segment", "Stages", "Correct", "Measure", "Classify", "Batch")


def open_docks(viewer: Any) -> dict[str, Any]:
    """As tabs, with Segment in front."""
    opened = {
        name: viewer.window.add_plugin_dock_widget("napari-histonuclei", name, tabify=True)
        for name in DOCKS
    }
    for name, (frame, _) in opened.items():
        frame.setWindowTitle(name)  # six tabs must fit side by side
    QApplication.processEvents()
    opened["Segment"][0].raise_()
    return {name: dock for name, (_, dock) in opened.items()}


def run(path: Path | None = None, demo: bool = False) -> None:
    viewer = napari.Viewer(title="HistoNuclei")
    segment = open_docks(viewer)["Segment"]
    if demo:
        segment.workspace.open_image(synthetic_tissue().image)
        viewer.scene.camera.zoom = 1 / PIXEL_SIZE_UM  # any farther out, the outlines break up
        segment.run()
    elif path:
        segment.project_bar.open(path)
    napari.run()
