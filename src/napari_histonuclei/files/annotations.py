"""Reads any kind of annotation file, as annotations, as nuclei or as regions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.image import MAX_SLIDE_PIXELS, check_shape
from napari_histonuclei.core.labels import unused_ids
from napari_histonuclei.core.nuclei import Nuclei, as_nuclei
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.files.annotation import Annotation
from napari_histonuclei.files.annotation_xml import parse_xml
from napari_histonuclei.files.documents import parse_json
from napari_histonuclei.files.geojson import parse_geojson
from napari_histonuclei.files.labels import on_black, read_labels
from napari_histonuclei.files.polygons import paint_areas, valid_area

ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml")
MAX_BYTES = 1_000_000_000
EXCLUDING_NAMES = ("ignore", "exclude", "excluded", "exclusion")
DOT_RADIUS = 3.0  # pixels; a point or a line becomes a mark this wide in labels
type Shape = tuple[int, int]


def read_annotations(path: Path, shape: Shape | None = None) -> list[Annotation]:
    """Areas come back valid. BreCaHAD's dots are shares of the image, and so need its `shape`."""
    with reading(path, "annotations"):
        if path.stat().st_size > MAX_BYTES:
            raise HistonucleiError(f"annotation files are read up to {MAX_BYTES // 10**9} GB.")
        if path.suffix.lower() == ".xml":
            found = parse_xml(path.read_bytes())
        else:
            document = parse_json(path.read_bytes())
            is_dots = isinstance(document, dict) and "type" not in document and "tumor" in document
            found = _parse_dots(document, shape) if is_dots else parse_geojson(document)
        annotations = [_tidied(annotation) for annotation in found]
        annotations = [a for a in annotations if not a.geometry.is_empty]
        if shape and annotations:
            frame = shapely.box(0, 0, shape[1], shape[0])
            if not any(frame.intersects(annotation.geometry) for annotation in annotations):
                raise HistonucleiError(
                    f"nothing in it lies within the image's {shape[1]} × {shape[0]} pixels. "
                    "It may belong to another image."
                )
        return annotations


def _tidied(annotation: Annotation) -> Annotation:
    words = (text.strip(" *").casefold() for text in (annotation.class_name, annotation.name))
    excluded = annotation.excluded or any(word in EXCLUDING_NAMES for word in words)
    geometry = valid_area(annotation.geometry)
    if geometry.geom_type == "GeometryCollection" and annotation.is_area:
        geometry = shapely.union_all([part for part in geometry.geoms if part.area])
    return replace(annotation, geometry=geometry, excluded=excluded)


def _parse_dots(document: dict[str, Any], shape: Shape | None) -> Iterator[Annotation]:
    if shape is None:
        raise HistonucleiError(
            "BreCaHAD's dots are shares of the image's size; name the image too."
        )
    for name, dots in document.items():
        for dot in dots:
            x, y = float(dot["x"]) * shape[1], float(dot["y"]) * shape[0]
            yield Annotation(shapely.Point(x, y), "", name)


def read_nuclei(path: str | PathLike[str], shape: Shape | None = None) -> Nuclei:
    """Nuclei from a label image or annotations, with their ids and classes."""
    path, shape = Path(path), shape and shape[:2]
    if path.suffix.lower() in ANNOTATION_SUFFIXES:
        return annotated_nuclei(path, read_annotations(path, shape), shape)
    labels = read_labels(path)
    _require_size(path, labels.shape, shape)
    return as_nuclei(on_black(labels)) if isinstance(labels, np.ndarray) else Nuclei(labels)


def annotated_nuclei(path: Path, annotations: list[Annotation], shape: Shape | None) -> Nuclei:
    """Of the annotations that were read from `path`."""
    _require_size(path, size := _stated_shape(path) or shape, shape)
    with reading(path, "annotations"):
        return to_nuclei(annotations, size)


def _require_size(path: Path, size: tuple[int, ...] | None, shape: Shape | None) -> None:
    if size and shape and size != shape:
        raise HistonucleiError(
            f"{path}: it is for {size[1]} × {size[0]} pixels, "
            f"but the image is {shape[1]} × {shape[0]}."
        )


def _stated_shape(path: Path) -> Shape | None:
    """Our own GeoJSON starts with the image's bounding box."""
    with path.open("rb") as file:
        found = re.search(rb'"bbox":\[0,0,(\d+),(\d+)\],"features"', file.read(100))
    return (int(found[2]), int(found[1])) if found else None


def to_nuclei(annotations: list[Annotation], shape: Shape | None) -> Nuclei:
    """The detections if there are any, else the areas, else the dots and lines as small marks."""
    chosen = (
        [a for a in annotations if a.is_detection]
        or [a for a in annotations if a.is_area and not (a.excluded or a.is_frame)]
        or [
            replace(a, geometry=part)
            for a in annotations
            if not a.is_area
            for part in shapely.get_parts(a.geometry)
        ]
    )
    areas = [a.geometry if a.is_area else a.geometry.buffer(DOT_RADIUS) for a in chosen]
    if shape is None:
        right, bottom = np.ceil(shapely.total_bounds(areas)[2:]).clip(1) if areas else (1, 1)
        shape = int(bottom), int(right)
    check_shape(shape, MAX_SLIDE_PIXELS)
    first_with_id = {a.label: number for number, a in reversed(list(enumerate(chosen))) if a.label}
    spare = iter(unused_ids(np.array(list(first_with_id), np.uint32), len(chosen)).tolist())
    ids = [
        a.label if a.label and first_with_id[a.label] == number else next(spare)
        for number, a in enumerate(chosen)
    ]
    classes = {label: a.class_name for label, a in zip(ids, chosen, strict=True) if a.class_name}
    guessed = frozenset(label for label, a in zip(ids, chosen, strict=True) if a.is_guess)
    return Nuclei(
        paint_areas(zip(ids, areas, strict=True), shape), classes=classes, guessed=guessed
    )


def to_regions(annotations: list[Annotation]) -> list[Region]:
    areas = [a for a in annotations if a.is_area and not a.is_detection]
    return [
        Region(a.name or a.class_name or f"Region {number}", a.geometry, a.excluded)
        for number, a in enumerate(areas, 1)
    ]


def read_regions(path: str | PathLike[str], shape: Shape) -> Regions:
    """The areas of an annotation file, for an image of this shape."""
    regions = to_regions(read_annotations(Path(path), shape := shape[:2]))
    if not regions:
        raise HistonucleiError(f"{path}: it holds no areas to use as regions.")
    return Regions(regions, shape)


def with_file_regions(own: list[Region], path: Path, shape: Shape) -> list[Region]:
    """The file's regions replace those of the same names. Exclusions only add up."""
    members = list(read_regions(path, shape).members)
    names = {region.name for region in members if not region.excluded}
    kept = [r for r in own if r.excluded or r.name not in names]
    return kept + [
        r for r in members if not any(r.geometry.equals(k.geometry) for k in kept if k.excluded)
    ]
