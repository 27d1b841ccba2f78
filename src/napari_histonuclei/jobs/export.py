"""Writes a project's nuclei for other programs."""

from pathlib import Path

import pandas as pd

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.geojson import nucleus_features, region_features, write_geojson
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.project.project import Project


def export_nuclei(path: Path, project: Project, table: pd.DataFrame) -> None:
    """The suffix says what to write: the table, GeoJSON, or labels."""
    image, state, suffix = project.image, project.state, path.suffix.lower()
    if image.path and path.resolve() == image.path.resolve():
        raise HistonucleiError(f"{path}: that is the image itself. Choose another name.")
    if suffix == ".csv":
        write_table(path, table)
    elif suffix in (".geojson", ".json"):
        nuclei = nucleus_features(
            state.labels, state.all_classes, [table], state.guessed, state.class_names
        )
        write_geojson(path, image.shape, nuclei, region_features(project.regions))
    elif suffix in (".tif", ".tiff", ".zarr"):
        write_labels(path, state.labels, image.known_um)
    else:
        raise HistonucleiError(f"{path}: the name must end in .csv, .geojson, .tif or .zarr.")
