"""npe2 readers of images, slides, projects and annotations."""

from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import PROJECT_SUFFIX
from napari_histonuclei.plugin.layers import (
    PROJECT,
    WHOLE_PIXELS,
    LayerData,
    class_features,
    image_layer_data,
    image_of,
    images_in_sight,
    physical_scale,
    placement,
)

type Reader = Callable[[str], list[LayerData]]


def get_reader(path: str | list[str]) -> Reader | None:
    if not isinstance(path, str):  # a stack
        return None
    name = Path(path).name.lower()
    if name.endswith(PROJECT_SUFFIX):
        return read_project
    if name.endswith((".geojson", ".xml", ".labels.tif")):
        return read_outlines
    return None if Path(path).is_dir() and not name.endswith(".zarr") else read_image


def read_image(path: str) -> list[LayerData]:
    return [image_layer_data(open_image(path))]


def read_project(path: str) -> list[LayerData]:
    """The project rides in the image's metadata until the viewer's workspace takes it out."""
    from napari_histonuclei.plugin.colouring import outline_colormap
    from napari_histonuclei.plugin.workspace import workspace_of
    from napari_histonuclei.project.project import open_project

    project = open_project(path)
    image, layers = project.image, [image_layer_data(project.image)]
    layers[0][1]["metadata"][PROJECT] = project, Path(path)
    if image.shape[0] * image.shape[1] <= WHOLE_PIXELS:
        options = {
            "name": project.import_name or f"{image.name} nuclei",
            "metadata": {PROJECT: str(Path(path))},
            "opacity": 1,
            "colormap": outline_colormap(),
        }
        layers.append((np.asarray(project.state.labels), options | physical_scale(image), "labels"))
    if viewer := napari.current_viewer():
        workspace_of(viewer)
    return layers


def read_outlines(path: str) -> list[LayerData]:
    """Plain layers over the viewer's image in sight. The Measure dock's import also takes slides'."""
    from napari_histonuclei.files.annotations import (
        ANNOTATION_SUFFIXES,
        read_annotations,
        read_nuclei,
    )
    from napari_histonuclei.plugin.importing import mark_layers

    viewer, file = napari.current_viewer(), Path(path)
    base = next(iter(images_in_sight(viewer)), None) if viewer else None
    shape, where = (None, {}) if base is None else (image_of(base).shape, placement(base))
    is_annotations = file.suffix.lower() in ANNOTATION_SUFFIXES
    annotations = read_annotations(file, shape) if is_annotations else []
    layers = mark_layers(annotations, file.stem)
    if not layers or any(annotation.is_area for annotation in annotations):
        nuclei = read_nuclei(file, shape if is_annotations else None)
        if not isinstance(nuclei.labels, np.ndarray):
            raise HistonucleiError(
                f"{file}: import a slide's nuclei with the Measure dock's button."
            )
        features = class_features(nuclei.classes, nuclei.guessed)
        layers.append(
            (
                nuclei.labels,
                {"name": file.stem, "features": features if nuclei.classes else None},
                "labels",
            )
        )
    return [(data, options | where, kind) for data, options, kind in layers]
