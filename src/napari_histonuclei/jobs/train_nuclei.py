"""Trains a classifier of nuclei from a folder of typed labels, or from projects."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.classification.cache import Arrays, cached, digest, prune_cache
from napari_histonuclei.classification.model import Trained
from napari_histonuclei.classification.nuclei.features import (
    activations_at,
    measured_features,
    measured_names,
)
from napari_histonuclei.classification.nuclei.train import LabelledNuclei, train_on_nuclei
from napari_histonuclei.classification.scale import scale_of_set
from napari_histonuclei.classification.settings import NucleusTraining
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.labels import count_overlaps
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.progress import Progress, portion, silent, tracked
from napari_histonuclei.files.annotations import read_nuclei
from napari_histonuclei.files.fingerprint import fingerprint
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.labels import LABEL_SUFFIXES, read_labels
from napari_histonuclei.files.masks import require_one_palette
from napari_histonuclei.jobs.training_data import (
    partners,
    projects_in,
    require_same_size,
    subfolder,
    training_images,
)
from napari_histonuclei.measurement.measurer import no_columns
from napari_histonuclei.measurement.neighbourhood import measure_neighbourhood
from napari_histonuclei.measurement.table import measure_all
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.project.project import open_project

type Source = Callable[[], tuple[Image, Nuclei]]
COLUMNS = measured_names(no_columns() | measure_neighbourhood(no_columns(), 1))


def train_nuclei(
    data: str | PathLike[str] | Iterable[tuple[Image | np.ndarray, Nuclei]],
    *,
    pixel_size: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trained:
    """`data` is a folder with images/, labels/ and types/, projects, or images with classed nuclei.

    `options` are those of NucleusTraining.
    """
    settings = NucleusTraining.parse(options)
    sources: Sequence[Source] = (
        sources_in(Path(data))
        if isinstance(data, str | PathLike)
        else [partial(_given, *pair) for pair in data]
    )
    if not sources:
        raise HistonucleiError("Training needs at least one image.")
    scale = scale_of_set([partial(_image_of, source, pixel_size) for source in sources])
    sets = []
    for source in tracked(sources, portion(progress, 0, 0.5)):
        image, nuclei = source()
        sets.append(labelled_nuclei(image.with_pixel_size(pixel_size), nuclei, scale.um))
    prune_cache()
    return train_on_nuclei(sets, COLUMNS, scale, settings, progress=portion(progress, 0.5, 1))


def sources_in(data: Path) -> list[Source]:
    if projects := projects_in(data):
        return [partial(_from_project, path) for path in projects]
    images = training_images(data)
    labels, types = (
        partners(images, subfolder(data, name), LABEL_SUFFIXES) for name in ("labels", "types")
    )
    require_one_palette(types)
    return [partial(_from_files, *paths) for paths in zip(images, labels, types, strict=True)]


def labelled_nuclei(image: Image, nuclei: Nuclei, set_um: float) -> LabelledNuclei:
    """The features of the nuclei that have a class. `set_um` stands in for an unknown pixel size."""
    um, network, labels = (
        image.known_um or set_um,
        shipped_network(),
        ChunkedLabels.of(nuclei.labels),
    )
    wanted = np.array(sorted(nuclei.classes.keys() - nuclei.guessed), np.uint32)

    def compute() -> Arrays:
        columns = measure_all(image, labels)[1]
        columns = {
            name: values[np.isin(columns["label"], wanted)] for name, values in columns.items()
        }
        points = np.column_stack([columns["y"], columns["x"]])
        parts = measured_features(columns, COLUMNS, um), activations_at(network, image, um, points)
        return {"ids": columns["label"], "points": points, "features": np.hstack(parts)}

    pixels = fingerprint(image.path) if image.path else image.read()
    outlines = (part for key in sorted(labels.chunks) for part in (key, labels.chunks[key].packed))
    found = cached(digest(network.model, pixels, image.known_um, um, wanted, *outlines), compute)
    classes = [nuclei.classes[label] for label in found["ids"].tolist()]
    return LabelledNuclei(
        image.title, image.identity, found["ids"], found["points"], found["features"], classes
    )


def _image_of(source: Source, pixel_size: float | None) -> Image:
    return source()[0].with_pixel_size(pixel_size)


def _given(image: Image | np.ndarray, nuclei: Nuclei) -> tuple[Image, Nuclei]:
    if not isinstance(nuclei, Nuclei):
        raise HistonucleiError("Labels alone have no classes. Give Nuclei(labels, classes={…}).")
    return as_image(image, nuclei.known_um), nuclei


def _from_project(path: Path) -> tuple[Image, Nuclei]:
    """Only the user's own classes teach. A model's would teach it its own mistakes."""
    project = open_project(path)
    return project.image, Nuclei(project.state.labels, classes=project.state.classes)


def _from_files(image_path: Path, labels_path: Path, types_path: Path) -> tuple[Image, Nuclei]:
    image = open_image(image_path)
    labels, types = np.asarray(read_nuclei(labels_path).labels), np.asarray(read_labels(types_path))
    for path, values in ((labels_path, labels), (types_path, types)):
        require_same_size(path, values.shape, image_path, image.shape)
    ids, values, counts = count_overlaps(labels, types)
    order = np.argsort(counts, kind="stable")  # so that each nucleus ends with its commonest type
    return image, Nuclei(
        labels, classes=dict(zip(ids[order].tolist(), map(str, values[order]), strict=True))
    )
