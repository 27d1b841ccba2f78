"""QuPath's GeoJSON, from version 0.2 on."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from napari_histonuclei.core.chunked import Labels, boxes_of
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.labels import LARGEST_ID, only
from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.core.parallel import LOCAL
from napari_histonuclei.core.regions import Region
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.annotation import Annotation
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.polygons import trace_polygons

if TYPE_CHECKING:
    import pandas as pd

IGNORE = "Ignore*"  # QuPath's class for what should be left out
DETECTIONS = ("detection", "cell", "PathDetectionObject", "PathCellObject")


def parse_geojson(document: Any) -> Iterator[Annotation]:
    """Take a collection, a list of features, one feature or a bare geometry."""
    if isinstance(document, list):
        for item in document:
            yield from parse_geojson(item)
    elif not isinstance(document, dict) or "type" not in document:
        raise HistonucleiError("it is JSON, but not GeoJSON.")
    elif document["type"].lower() == "featurecollection":
        yield from parse_geojson(document["features"])
    elif document["type"].lower() != "feature":
        yield Annotation(shape(document))
    else:
        properties = document.get("properties") or {}
        if geometry := document.get("nucleusGeometry") or document.get("geometry"):
            yield _annotation(shape(geometry), properties, document.get("id"))
        yield from parse_geojson(properties.get("childObjects", []))


def _annotation(
    geometry: shapely.Geometry, properties: dict[str, Any], old_type: Any
) -> Annotation:
    found = properties.get("classification") or ""
    if isinstance(found, dict):
        found = found.get("name") or found.get("names") or ""
    class_name = ": ".join(found) if isinstance(found, list) else str(found)
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):
        measurements = {item["name"]: item["value"] for item in measurements}
    # QuPath holds a detection's measurements as 32-bit floats, so the metadata is trusted first.
    metadata = properties.get("metadata") or {}
    label = float(metadata.get("label", measurements.get("label", 0)))
    kind = properties.get("objectType") or properties.get("object_type") or old_type
    return Annotation(
        geometry,
        str(properties.get("name") or ""),
        class_name,
        int(label) if 1 <= label <= LARGEST_ID else None,
        kind in DETECTIONS,
        is_guess=metadata.get("class from") == "model",
    )


def region_feature(region: Region) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "annotation", "name": region.name}
    if region.excluded:
        properties["classification"] = {"name": IGNORE, "color": [180, 180, 180]}
    return {"type": "Feature", "geometry": mapping(region.geometry), "properties": properties}


def region_features(regions: Iterable[Region]) -> Iterator[dict[str, Any]]:
    return (region_feature(region) for region in regions if not region.geometry.is_empty)


def annotation_feature(annotation: Annotation) -> dict[str, Any]:
    feature = region_feature(Region(annotation.name, annotation.geometry, annotation.excluded))
    properties = feature["properties"]
    if annotation.is_detection:
        properties["objectType"] = "detection"
    if annotation.class_name and not annotation.excluded:
        properties["classification"] = {"name": annotation.class_name}
    if annotation.label:
        properties["metadata"] = {"label": str(annotation.label)}
    if annotation.is_guess:
        properties.setdefault("metadata", {})["class from"] = "model"
    return feature


def nucleus_features(
    labels: Labels,
    classes: Mapping[int, str],
    tables: Iterable[pd.DataFrame] | None = None,
    guessed: Container[int] = (),
    class_names: Iterable[str] = (),
) -> Iterator[str]:
    """A detection for each nucleus, as JSON. `tables` are the parts of their table, if any."""
    detections = Detections(labels, chain(class_names, classes.values()))
    for table in [None] if tables is None else tables:
        yield from detections.of(table, classes, guessed)


class Detections:
    """Gives the features a part of the table at a time. The order of the names sets the colours."""

    def __init__(self, labels: Labels, class_names: Iterable[str]) -> None:
        self._labels, self._boxes = labels, boxes_of(labels)
        self._colours = class_colours(class_names)

    def of(
        self, table: pd.DataFrame | None, classes: Mapping[int, str], guessed: Container[int]
    ) -> Iterator[str]:
        """With no table, all the nuclei, with no measurements."""
        boxes = self._boxes if table is None else self._boxes.of(table["label"].to_numpy(np.uint32))
        numbers = (
            None if table is None else table.select_dtypes("number").set_index("label", drop=False)
        )
        for outlines in LOCAL.map(self._trace, list(boxes.groups(1024))):
            rows = ["{}"] * len(outlines) if numbers is None else _rows(numbers.loc[list(outlines)])
            for (label, geometry), row in zip(outlines.items(), rows, strict=True):
                properties: dict[str, Any] = {
                    "objectType": "detection",
                    "metadata": {"label": str(label)},
                }
                if name := classes.get(label):
                    properties["classification"] = {"name": name, "color": self._colours[name]}
                if label in guessed:  # so that it never comes back as a label to learn from
                    properties["metadata"]["class from"] = "model"
                yield (
                    f'{{"type":"Feature","geometry":{geometry.replace(".0", "")},"properties":'
                    f'{json.dumps(properties)[:-1]},"measurements":{row}}}}}'
                )

    def _trace(self, group: tuple[np.ndarray, Window]) -> dict[int, str]:
        ids, window = group
        polygons = trace_polygons(only(self._labels[window.slices], ids), window.origin)
        return dict(zip(polygons, shapely.to_geojson(list(polygons.values())), strict=True))


def _rows(numbers: pd.DataFrame) -> list[str]:
    return numbers.to_json(orient="records", lines=True, double_precision=6).splitlines()


def write_geojson(
    path: Path,
    image_shape: tuple[int, ...] | None,
    nuclei: Iterable[str] = (),
    annotations: Iterable[dict[str, Any]] = (),
) -> None:
    """Write one collection, feature by feature, so that a slide's is never whole in memory."""
    with atomic_file(path) as file:
        box = f'"bbox":[0,0,{image_shape[1]},{image_shape[0]}],' if image_shape else ""
        file.write(f'{{"type":"FeatureCollection",{box}"features":['.encode())
        for number, feature in enumerate(chain(map(json.dumps, annotations), nuclei)):
            file.write(((",\n" if number else "\n") + feature).encode())
        file.write(b"\n]}\n")
