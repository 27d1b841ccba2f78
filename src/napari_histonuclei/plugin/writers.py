"""npe2 writers of projects and of QuPath GeoJSON."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.correction.work import State
from napari_histonuclei.files.geojson import nucleus_features, write_geojson
from napari_histonuclei.jobs.export import export_nuclei
from napari_histonuclei.measurement.table import measure
from napari_histonuclei.plugin.layers import DERIVED, LayerData, image_of, nuclei_of
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.whole_layer import WholeLabels
from napari_histonuclei.plugin.workspace import all_sessions
from napari_histonuclei.project.project import Project, save_project


def _session_of(layers: list[LayerData]) -> Session | None:
    """The session that shows these layers' nuclei, or failing any, their image."""
    inputs = [
        (data, kind) for data, options, kind in layers if DERIVED not in options.get("metadata", {})
    ]
    kind = "labels" if any(kind == "labels" for _, kind in inputs) else "image"
    wanted = [
        data.shown if isinstance(data, WholeLabels) else data for data, own in inputs if own == kind
    ]
    if len(wanted) != 1:
        raise HistonucleiError(
            "A project holds one image and one layer of nuclei. Select just those."
        )
    for session in all_sessions():
        layer = session.view.layer if kind == "labels" else session.image_layer
        if layer is not None and layer.data is wanted[0]:
            session.view.take_strokes(everywhere=True)
            return session
    return None


def _as_layer(data: Any, options: dict[str, Any], kind: str) -> Layer:
    return Layer.create(np.asarray(data) if isinstance(data, WholeLabels) else data, options, kind)


def write_project(path: str, layers: list[LayerData]) -> list[str]:
    if session := _session_of(layers):
        save_project(path, session.to_project())
        session.project_path = Path(path)
        session.autosaver.mark_saved(session.autosaver.revision)
        return [path]
    made = {kind: _as_layer(data, options, kind) for data, options, kind in layers}
    if made.keys() != {"image", "labels"}:
        raise HistonucleiError("Select an image and its layer of nuclei to save them as a project.")
    image, nuclei = image_of(made["image"]), nuclei_of(made["labels"])
    if image.shape != nuclei.labels.shape:
        raise HistonucleiError("The image and the labels differ in size.")
    save_project(path, Project(image, State.of(nuclei)))
    return [path]


def write_outlines(path: str, data: Any, options: dict[str, Any]) -> list[str]:
    session = _session_of([(data, options | {"metadata": {}}, "labels")])
    if session and session.image_layer is not None:
        project = session.to_project()
        table = measure(project.image, project.nuclei, chromatin=project.settings.stages.chromatin)
        export_nuclei(Path(path), project, table)
    else:
        nuclei = (
            session.to_project().nuclei
            if session
            else nuclei_of(_as_layer(data, options, "labels"))
        )
        write_geojson(
            Path(path), nuclei.labels.shape, nucleus_features(nuclei.labels, nuclei.classes)
        )
    return [path]
