"""Regions as a Shapes layer, whose features `name` and `excluded` say what each one is."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from napari.layers import Shapes
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.files.polygons import valid_area
from napari_histonuclei.plugin.derived import DerivedLayers
from napari_histonuclei.plugin.task import delay

ROLE = "regions"
COLOURS = {False: "#00b0ff", True: "#ff1744"}
EDGE_PIXELS = 2.5  # on the screen
MOST_VERTICES = 5000


def shape_area(points: np.ndarray, kind: str) -> shapely.Geometry:
    """The area of one of napari's shapes, given in the image's (row, column)."""
    xy = points[:, ::-1] + 0.5
    if kind == "ellipse":  # given by the corners of its box
        angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)[:, None]
        xy = xy.mean(0) + (np.cos(angles) * (xy[1] - xy[0]) + np.sin(angles) * (xy[3] - xy[0])) / 2
    if kind in ("line", "path") or len(xy) < 3:
        return shapely.Polygon()
    # napari draws a hole as a path in and back out, which only the even-odd rule reads rightly.
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.Polygon(xy))))
    return valid_area(
        shapely.union_all([part for part in parts if part.area] or [shapely.Polygon()])
    )


def shape_features(layer: Shapes) -> pd.DataFrame:
    """A row for each shape. napari also keeps that of a shape given up, and hands it to the next."""
    return layer.features.iloc[: layer.nshapes].copy()


def _vertices(polygon: shapely.Polygon) -> np.ndarray:
    outer, *holes = (
        np.array(ring.coords) for ring in shapely.get_rings(shapely.orient_polygons(polygon))
    )
    path = (
        np.vstack([outer, *(np.vstack([hole, outer[:1]]) for hole in holes)])
        if holes
        else outer[:-1]
    )
    return path[:, ::-1] - 0.5


def _mark(region: Region, area: shapely.Geometry) -> tuple[Any, ...]:
    """The same for a region after it has been through a layer or a file."""
    return region.name, region.excluded, round(area.area), *np.round(area.bounds, 1)


class RegionsLayer(QObject):
    changed = Signal()
    predicted = Signal()

    def __init__(self, viewer: Any, derived: DerivedLayers, shape: tuple[int, int]) -> None:
        super().__init__()
        self._viewer, self._derived, self._shape = viewer, derived, shape
        self._predicted: list[Region] = []
        self._cached: Regions | None = None
        self._is_adding = False
        self._zoom_settled = delay(self, self._fit_edges, 150)
        self._layer_gone = delay(self, self._invalidate)
        viewer.layers.events.removing.connect(self._on_removing)

    @property
    def members(self) -> list[Region]:
        return list(self.current.members) if self.current else []

    @property
    def current(self) -> Regions | None:
        """None if there are none."""
        if self._cached is None:
            layer, drawn = self._derived.get(ROLE), []
            if layer is not None:
                described = zip(
                    layer.data,
                    layer.shape_type,
                    layer.features["name"],
                    layer.features["excluded"],
                    strict=False,
                )
                drawn = [
                    Region(str(name), shape_area(points, kind), bool(out))
                    for points, kind, name, out in described
                ]
            self._cached = Regions(
                [r for r in drawn if not r.geometry.is_empty] + self._predicted, self._shape
            )
        return self._cached if self._cached.members else None

    def draw(self, name: str, excluded: bool) -> None:
        """Let the user draw; every shape that follows gets this name."""
        layer = self._layer()
        self._put_tool_down(layer)
        layer.selected_data = set()
        self.name_next(name, excluded)
        self._derived.select(ROLE)
        layer.mode = "add_polygon_lasso"

    def stop_drawing(self, instead: Any) -> None:
        """Clicks go to the layer `instead`, if there is one."""
        if (layer := self._derived.get(ROLE)) is not None:
            self._put_tool_down(layer)
            if self._viewer.layers.selection.active is layer and instead is not None:
                self._viewer.layers.selection.active = instead

    def _put_tool_down(self, layer: Any) -> None:
        """A stray click starts a lasso that trails the pointer, and that is no region."""
        is_trailing, count = self._is_adding and layer.mode == "add_polygon_lasso", layer.nshapes
        layer.mode = "pan_zoom"
        if is_trailing and layer.nshapes == count:
            layer.remove([count - 1])

    def move_to(self, heir: DerivedLayers) -> None:
        self._derived.hand_over(ROLE, heir)
        self._derived = heir

    def name_next(self, name: str, excluded: bool) -> None:
        layer = self._layer()
        if len(layer.features) > layer.nshapes:
            layer.features = shape_features(layer)
        layer.feature_defaults = {"name": name, "excluded": excluded}
        layer.current_edge_color = COLOURS[excluded]

    def rename_selected(self, name: str) -> None:
        layer = self._derived.get(ROLE)
        if layer is None or not layer.selected_data:
            raise HistonucleiError(
                "Select a region first, with the arrow tool of the layer `regions`."
            )
        features, defaults = shape_features(layer), layer.feature_defaults.copy()
        features.loc[list(layer.selected_data), "name"] = name
        layer.features, layer.feature_defaults = features, defaults
        self._invalidate()

    def add(self, regions: list[Region]) -> None:
        """Less the drawn ones that are there already."""
        known = {_mark(r, part) for r in self.members for part in shapely.get_parts(r.geometry)}
        for region in regions:
            parts = [p for p in shapely.get_parts(region.geometry) if _mark(region, p) not in known]
            if region.predicted:
                self._predicted.append(region)
            elif parts:
                self._layer().selected_data = set()
                self.name_next(region.name, region.excluded)
                self._layer().add_polygons([_vertices(part) for part in parts])
        self._invalidate()

    def replace_predicted(self, regions: list[Region]) -> None:
        self._predicted = regions
        self._invalidate()
        self.predicted.emit()

    def _layer(self) -> Any:
        layer = self._derived.get(ROLE)
        if layer is None:
            layer = self._derived.show(
                ROLE,
                "shapes",
                None,
                ndim=2,
                face_color="transparent",
                opacity=0.9,
                features={"name": np.zeros(0, object), "excluded": np.zeros(0, bool)},
                text={
                    "string": "{name}",
                    "color": COLOURS[False],
                    "size": 12,
                    "anchor": "upper_left",
                },
            )
            layer.events.data.connect(self._on_data)
            layer.events.features.connect(self._invalidate)
            self._viewer.scene.camera.events.zoom.connect(self._on_zoom)
            self._fit_edges()
        return layer

    def _on_zoom(self) -> None:
        self._zoom_settled.start()

    def _fit_edges(self) -> None:
        """An edge that shows on a whole slide would hide a row of nuclei from close by."""
        if (layer := self._derived.get(ROLE)) is None:
            return
        # napari meshes every shape anew for a width, so it goes in big steps, and many shapes keep theirs.
        zoom = self._viewer.scene.camera.zoom * abs(layer.scale[-1])
        width = 3.0 ** max(0, round(np.log(EDGE_PIXELS / zoom) / np.log(3)))
        if width != layer.current_edge_width and sum(map(len, layer.data)) < MOST_VERTICES:
            layer.edge_width = layer.current_edge_width = width
            layer.refresh(extent=False)

    def _on_data(self, event: Any) -> None:
        self._is_adding = event.action == "adding"
        self._invalidate()

    def _on_removing(self, event: Any) -> None:
        """The regions last out this turn, for the autosave of an image that goes with them."""
        if self._viewer.layers[event.index] is self._derived.get(ROLE) and self.current:
            self._layer_gone.start()

    def _invalidate(self) -> None:
        self._cached = None
        self.changed.emit()
