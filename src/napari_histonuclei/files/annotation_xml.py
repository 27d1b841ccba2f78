"""The XML annotations of Aperio ImageScope and of ASAP."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.annotation import Annotation

RECTANGLE, ELLIPSE, ARROW, RULER, PIN = "12345"  # ImageScope's types of region; 0 is freehand


def parse_xml(content: bytes) -> Iterator[Annotation]:
    try:
        root = ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise HistonucleiError("it declares XML entities, which annotations never need.") from error
    if root.tag == "ASAP_Annotations":
        return _parse_asap(root)
    if root.tag == "Annotations":
        return _parse_imagescope(root)
    raise HistonucleiError(f"it is XML, but <{root.tag}> is neither ImageScope's nor ASAP's.")


def _points(elements: Iterable[Any]) -> np.ndarray:
    """Both programs write decimal commas on computers that are set to them."""
    pairs = [[float(e.attrib[axis].replace(",", ".")) for axis in "XY"] for e in elements]
    return np.array(pairs).reshape(-1, 2)


def _outline(points: np.ndarray, closed: bool = True) -> shapely.Geometry:
    if len(points) == 1:
        return shapely.Point(points[0])
    return shapely.Polygon(points) if closed and len(points) > 2 else shapely.LineString(points)


def _parse_imagescope(root: Any) -> Iterator[Annotation]:
    for layer in root.iter("Annotation"):
        for region in layer.iter("Region"):
            points, kind = _points(region.iter("Vertex")), region.get("Type", "0")
            if not len(points):
                continue
            low, high = points.min(0), points.max(0)
            if kind == ELLIPSE:
                angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
                circle = np.column_stack([np.cos(angles), np.sin(angles)])
                points = (low + high + (high - low) * circle) / 2
            elif kind == RECTANGLE and len(points) == 2:
                points = shapely.get_coordinates(shapely.box(*low, *high))
            number = region.get("Id", "")
            yield Annotation(
                _outline(points, kind not in (ARROW, RULER, PIN)),
                region.get("Text", ""),
                layer.get("Name", ""),
                int(number) if number.isdecimal() and 0 < int(number) < 2**32 else None,
                excluded=region.get("NegativeROA") == "1",
            )


def _parse_asap(root: Any) -> Iterator[Annotation]:
    for element in root.iter("Annotation"):
        points = _points(sorted(element.iter("Coordinate"), key=lambda e: int(e.get("Order", 0))))
        kind, group = element.get("Type", "").lower(), element.get("PartOfGroup", "None")
        if not len(points):
            continue
        is_dots = kind in ("dot", "pointset")
        geometry = (
            shapely.MultiPoint(points) if is_dots else _outline(points, kind != "measurement")
        )
        name = element.get("Name", "")
        is_unnamed = group != "None" and name.startswith("Annotation ")  # ASAP's own numbering
        yield Annotation(geometry, "" if is_unnamed else name, "" if group == "None" else group)
