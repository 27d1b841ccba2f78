"""Trains a classifier of pixels from a folder of masks, scribbles or annotations, or from projects."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_histonuclei.classification.model import Trained
from napari_histonuclei.classification.pixels.samples import LabelledImage
from napari_histonuclei.classification.pixels.train import train_on_pixels
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.classification.spelling import first_spellings
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.labels import as_labels, relabel
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.files.annotation import Annotation
from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES, Shape, read_annotations
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.labels import LABEL_SUFFIXES
from napari_histonuclei.files.masks import MOST_CLASSES, read_mask, require_one_palette
from napari_histonuclei.files.polygons import paint_areas
from napari_histonuclei.jobs.training_data import (
    partners,
    projects_in,
    require_same_size,
    subfolder,
    training_images,
)
from napari_histonuclei.project.project import open_project

STROKE_RADIUS = 3.0  # pixels; of an annotation that is a line or a dot
# An image whose labels count from 1 through the names that come with it.
type Named = tuple[LabelledImage, list[str]]


def train_pixels(
    data: str | PathLike[str] | Iterable[tuple[Image | np.ndarray, np.ndarray]],
    *,
    scribbles: bool = False,
    pixel_size: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trained:
    """`data` is a folder, projects, or pairs of an image and its mask, in which every value is a class.

    With `scribbles`, 0 in those masks is unlabelled. `options` are those of PixelTraining. The
    recipes work on pixels as they are, so `pixel_size` changes nothing.
    """
    settings = PixelTraining.parse(options)
    if isinstance(data, str | PathLike):
        named = read_labelled_images(Path(data), scribbles=scribbles)
    else:
        named = [
            _from_arrays(as_image(image), as_labels(np.asarray(mask)), scribbles)
            for image, mask in data
        ]
    return train_on_pixels(*number_alike(named), settings, progress=progress)


def read_labelled_images(*folders: Path, scribbles: bool = False) -> list[Named]:
    named: list[Named] = []
    masks: list[Path] = []
    for data in folders:
        if projects := projects_in(data):
            named += map(_from_project, projects)
            continue
        images, folder = training_images(data), subfolder(data, "masks", "scribbles", "annotations")
        files = partners(images, folder, (*LABEL_SUFFIXES, ".jpg", ".jpeg", *ANNOTATION_SUFFIXES))
        is_sparse = scribbles or folder.name.casefold() != "masks"
        named += [_from_files(*paths, is_sparse) for paths in zip(images, files, strict=True)]
        masks += files
    require_one_palette(masks)
    return named


def number_alike(named: list[Named]) -> tuple[list[LabelledImage], dict[str, int]]:
    """Give each class one number in all the images. A class named by a number keeps it as its value."""
    spellings = first_spellings(name for _, own in named for name in own)
    named = [(example, [spellings[name] for name in own]) for example, own in named]
    names = list(dict.fromkeys(spellings.values()))
    if len(names) > MOST_CLASSES:
        raise HistonucleiError(
            f"The masks hold {len(names)} different values; up to {MOST_CLASSES} classes can be learned."
        )
    _require_one_white(named)
    are_values = all(name.isdecimal() for name in names)
    names = sorted(names, key=int) if are_values else names
    examples = []
    for example, own in named:
        numbers = np.array([names.index(name) + 1 for name in own], int)
        labels = example.labels
        if own != names[: len(own)]:
            labels = labels.mapped(partial(relabel, old=np.arange(1, len(own) + 1), new=numbers))
        examples.append(replace(example, labels=labels))
    return examples, {
        name: int(name) if are_values else number for number, name in enumerate(names, 1)
    }


def _require_one_white(named: list[Named]) -> None:
    """Programs save a black and white mask in 1, 8 or 16 bits."""
    marks = {tuple(name for name in own if name != "0"): example.title for example, own in named}
    marks.pop((), None)
    is_dense = any("0" in own for _, own in named)
    if is_dense and len(marks) > 1 and marks.keys() <= {("1",), ("255",), ("65535",)}:
        ((one,), first), ((other,), second), *_ = marks.items()
        raise HistonucleiError(
            f"The mask of {first} marks with {one}, and that of {second} with {other}. "
            "Save them alike, or with other values if these are two classes."
        )


def _from_arrays(image: Image, mask: np.ndarray, is_sparse: bool) -> Named:
    require_same_size(Path("mask"), mask.shape, Path(image.name), image.shape)
    values = np.setdiff1d(mask, [0] if is_sparse else []).astype(np.uint32)
    labels = ChunkedLabels.of(relabel(mask, values, np.arange(1, len(values) + 1)))
    return LabelledImage(image.title, lambda: image, labels), list(map(str, values.tolist()))


def _from_files(image_path: Path, path: Path, is_sparse: bool) -> Named:
    image = open_image(image_path)
    if path.suffix.lower() in ANNOTATION_SUFFIXES:
        labels, names = _painted(read_annotations(path, image.shape), image.shape)
    else:
        mask = read_mask(path)
        require_same_size(path, mask.shape, image_path, image.shape)
        example, names = _from_arrays(image, mask, is_sparse)
        labels = example.labels
    return LabelledImage(image.title, partial(open_image, image_path), labels), names


def _painted(annotations: list[Annotation], shape: Shape) -> tuple[ChunkedLabels, list[str]]:
    """Detections teach only where nothing is drawn, and a model's guesses never."""
    ignored = shapely.union_all([a.geometry for a in annotations if a.excluded and a.is_area])
    shapely.prepare(ignored)
    own = [a for a in annotations if not (a.excluded or a.is_guess or a.is_frame)]
    numbers: dict[str, int] = {}
    areas = []
    for drawn in [a for a in own if not a.is_detection] or own:
        area = drawn.geometry if drawn.is_area else drawn.geometry.buffer(STROKE_RADIUS)
        number = numbers.setdefault(drawn.class_name or drawn.name or "unnamed", len(numbers) + 1)
        areas.append((number, area - ignored if ignored.intersects(area) else area))
    return ChunkedLabels.of(paint_areas(areas, shape)), list(numbers)


def _from_project(path: Path) -> Named:
    project = open_project(path)
    strokes = project.scribbles or ChunkedLabels(project.image.shape)
    return LabelledImage(
        project.image.title, lambda: project.image, strokes
    ), project.scribble_classes
