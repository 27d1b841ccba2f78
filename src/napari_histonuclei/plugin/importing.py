"""Brings a file of nuclei into the viewer, over the image that it belongs to."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.correction.work import State
from napari_histonuclei.files.annotation import Annotation
from napari_histonuclei.files.annotations import (
    ANNOTATION_SUFFIXES,
    annotated_nuclei,
    read_annotations,
    read_nuclei,
    to_regions,
)
from napari_histonuclei.plugin.layers import LayerData, images_in_sight
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.dock import Dock


def mark_layers(annotations: list[Annotation], name: str) -> list[LayerData]:
    """A Points layer of the dots and a Shapes layer of the lines, where there are any."""
    parts = [
        (part, a) for a in annotations if not a.is_area for part in shapely.get_parts(a.geometry)
    ]
    colours = class_colours(a.class_name for _, a in parts)
    layers: list[LayerData] = []
    for dimensions, kind, colour_option in (
        (0, "points", "face_color"),
        (1, "shapes", "edge_color"),
    ):
        own = [(part, a) for part, a in parts if shapely.get_dimensions(part) == dimensions]
        if own:
            paths = [shapely.get_coordinates(part)[:, ::-1] - 0.5 for part, _ in own]
            options: dict[str, Any] = {
                "name": f"{name} {'lines' if dimensions else 'dots'}",
                "features": {"class": [a.class_name or a.name for _, a in own]},
                colour_option: np.divide([colours[a.class_name] for _, a in own], 255),
            }
            options |= {"shape_type": "path", "edge_width": 3} if dimensions else {"size": 8}
            layers.append((paths if dimensions else np.vstack(paths), options, kind))
    return layers


def import_nuclei(dock: Dock, path: Path, on_done: Callable[[Session], None]) -> None:
    """Detections, or else areas, become nuclei. Areas beside detections become regions."""
    workspace = dock.workspace
    images = images_in_sight(dock.viewer)
    if not images:
        raise HistonucleiError(f"Open the image that {path.name} belongs to first.")
    active = dock.viewer.layers.selection.active
    own = dock.session.image_layer if dock.session else None
    beside = workspace.session_of(
        active if active in images else own if own in images else images[0]
    )
    shape = beside.image.shape

    def job(_: Progress) -> tuple[State | None, list[Annotation]]:
        if path.suffix.lower() not in ANNOTATION_SUFFIXES:
            return State.of(read_nuclei(path, shape)), []
        annotations = read_annotations(path, shape)
        if not annotations:
            raise HistonucleiError(f"{path}: it holds no annotations.")
        if not any(a.is_area for a in annotations):
            return None, annotations
        return State.of(annotated_nuclei(path, annotations, shape)), annotations

    def show(result: tuple[State | None, list[Annotation]]) -> None:
        state, annotations = result
        if beside not in workspace.sessions:
            return
        name = f"{path.stem} imported" if path.stem in dock.viewer.layers else path.stem
        session = workspace.add_nuclei(beside, state, name) if state else beside
        if any(a.is_detection for a in annotations):
            session.regions.add(to_regions(annotations))
        for data, options, kind in mark_layers(annotations, path.stem):
            session.derived.show(options["name"], kind, data, **options)
        on_done(session)

    dock.task.start("Importing", job, show)
