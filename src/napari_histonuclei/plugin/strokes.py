"""Turns a mask or named shapes into a session's strokes for the pixel classifier."""

from typing import Any

import numpy as np
import shapely
from napari.layers import Shapes

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import check_shape
from napari_histonuclei.core.labels import as_labels, relabel
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit
from napari_histonuclei.files.masks import MOST_CLASSES
from napari_histonuclei.files.polygons import area_mask, window_of_area
from napari_histonuclei.plugin.layers import to_pixels, to_world
from napari_histonuclei.plugin.regions_layer import shape_area, shape_features
from napari_histonuclei.plugin.session import Session


def strokes_from(layer: Any, session: Session, unnamed: str | None) -> Edit:
    """Every value of a mask is a class. A shape's class is its name, or with none, `unnamed`."""
    number = session.scribbles.number_of
    if not isinstance(layer, Shapes):
        mask = as_labels(np.asarray(layer.data))
        values = np.unique(mask)
        if mask.shape != session.image.shape:
            raise HistonucleiError(f"{layer.name} has another size than the image.")
        if len(values) > MOST_CLASSES:
            raise HistonucleiError(
                f"{layer.name} has {len(values)} values, so it is no mask of classes."
            )
        if (
            len(values) > 2 and np.count_nonzero(mask) < 0.2 * mask.size
        ):  # strokes, on an unlabelled 0
            values = values[values > 0]
        return Edit(
            Window.whole(mask.shape),
            relabel(mask, values, np.array([number(str(v)) for v in values])),
        )

    names = shape_features(layer).get("name", [unnamed] * layer.nshapes)
    areas = []
    for points, kind, name in zip(layer.data, layer.shape_type, names, strict=True):
        if name is None:
            raise HistonucleiError("These shapes have no names. Add a class for them first.")
        pixels = np.array(
            [to_pixels(session.base, to_world(layer, point[-2:])) for point in points]
        )
        is_line = kind in ("line", "path")
        area = (
            shapely.LineString(pixels[:, ::-1] + 0.5).buffer(3)
            if is_line
            else shape_area(pixels, kind)
        )
        if not area.is_empty:
            areas.append((number(str(name)), area))
    if not areas:
        raise HistonucleiError(f"{layer.name} holds no shapes.")
    window = Window.enclosing([window_of_area(area) for _, area in areas]).clipped(
        session.image.shape
    )
    check_shape(window.shape)
    labels = session.scribbles.labels[window.slices]
    for label, area in sorted(areas, key=lambda item: -item[1].area):
        part = window_of_area(area).overlap(window)
        labels[part.within(window).slices][area_mask(area, part)] = label
    return Edit(window, labels)
