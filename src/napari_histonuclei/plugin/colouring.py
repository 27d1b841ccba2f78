"""Colours nuclei by class or by a measurement, and shows a map of them from far out.

The colours are an 8-bit layer of their own: a colour for each id takes napari seconds to apply.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.utils import CyclicLabelColormap, DirectLabelColormap
from napari.utils.colormaps import AVAILABLE_COLORMAPS
from qtpy.QtCore import QObject

from napari_histonuclei.core import palette
from napari_histonuclei.core.labels import label_ids, relabel
from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.density import density_map
from napari_histonuclei.plugin.derived import repaint
from napari_histonuclei.plugin.task import Task, delay

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

BY_CLASS = "class"
SHADES = 32
COLOURS, OVERVIEW = "nucleus colours", "nucleus density"


def shade_colours() -> np.ndarray:
    return AVAILABLE_COLORMAPS["viridis"].map(np.linspace(0, 1, SHADES))


def label_colormap(colours: Any) -> DirectLabelColormap:
    """For labels from 1, in the colours' order."""
    by_label: dict[int | None, Any] = dict(enumerate(colours, 1))
    return DirectLabelColormap(color_dict=by_label | {None: "transparent"})


def outline_colormap() -> CyclicLabelColormap:
    """Greens, which stand out on H&E and still tell neighbours apart."""
    return CyclicLabelColormap(colors=["transparent", "#00ff5a", "#9cff00", "#00ffb0", "#00d030"])


def class_colormap() -> CyclicLabelColormap:
    """Label 1 gets the first class's colour, and so on."""
    return CyclicLabelColormap(
        colors=np.divide([(0, 0, 0, 0), *((*rgb, 255) for rgb in palette.COLOURS)], 255)
    )


class Colouring(QObject):
    """`by` is BY_CLASS, a column in pixels, or empty. Outside `kept_range` nuclei get no colour."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.by = BY_CLASS
        self.shade_range = (0.0, 1.0)
        self.kept_range = (-np.inf, np.inf)
        self._colours: list[tuple[float, ...]] = []
        self._overview = Task(self)
        self._overview_due = delay(self, self._show_overview)
        session.view.moved.connect(self.refresh)
        session.view.repainted.connect(self._on_repainted)
        session.measuring.measured.connect(self._on_measured)
        session.work.listeners.append(self._on_change)

    @property
    def class_names(self) -> list[str]:
        return self._session.work.state.class_names

    def colour_by(
        self, by: str, shade_range: Any = (0, 1), kept_range: Any = (-np.inf, np.inf)
    ) -> None:
        self.by, self.shade_range, self.kept_range = by, shade_range, kept_range
        self.refresh()

    def refresh(self) -> None:
        session, view = self._session, self._session.view
        if view.layer is None:
            return
        self._overview_due.start(0)
        state = session.work.state
        if not self.by or (self.by == BY_CLASS and not (state.classes or state.predicted)):
            session.derived.set_visible(COLOURS, False)
            return
        values = self._shades(view.pixels)
        layer = session.derived.show(
            COLOURS,
            "labels",
            values,
            view.window.origin,
            view.step or 1,
            opacity=0.9,
            colormap=label_colormap(self._palette()),
        )
        layer.editable = False
        if self._colours != (colours := self._palette()):
            layer.colormap, self._colours = label_colormap(colours), colours
        session.derived.set_visible(COLOURS, True)

    def _palette(self) -> list[tuple[float, ...]]:
        if self.by != BY_CLASS:
            return [(*colour[:3], 0.8) for colour in shade_colours()]
        # Each class has a faint colour for a model's guess, and a full one for the user's label.
        colours = class_colours(self.class_names).values()
        return [tuple(np.divide([*rgb, alpha], 255)) for rgb in colours for alpha in (130, 255)]

    def _shades(self, labels: np.ndarray) -> np.ndarray:
        ids, table = label_ids(labels), self._session.measuring.table
        if self.by == BY_CLASS:
            state = self._session.work.state
            names = [state.classes.get(i) or state.predicted.get(i) for i in ids.tolist()]
            for name in filter(None, dict.fromkeys(names)):
                self._session.work.number_of(name)
            numbers = {name: 2 * min(n, 126) + 1 for n, name in enumerate(self.class_names)}
            own = [label in state.classes for label in ids.tolist()]
            shades = np.array([numbers.get(name or "", 0) for name in names], np.uint8) + np.array(
                own, np.uint8
            )
        elif table is None:
            shades = np.zeros(len(ids), np.uint8)
        else:
            rows = np.flatnonzero(
                np.isin(table.columns["label"], ids, kind="sort" if len(ids) < 50 else None)
            )
            ids, values = table.columns["label"][rows], table.columns[self.by][rows]
            shades = np.interp(values, self.shade_range, [1, SHADES]).round().astype(np.uint8)
            shades[(values < self.kept_range[0]) | (values > self.kept_range[1])] = 0
        return relabel(labels, ids, shades, np.uint8)

    def _on_repainted(self, slices: tuple[slice, slice]) -> None:
        layer, view = self._session.derived.get(COLOURS), self._session.view
        if layer is None or not layer.visible or layer.data.shape != view.layer.data.shape:
            return
        repaint(layer, slices, self._shades(np.asarray(view.layer.data[slices])))
        if self._colours != self._palette():
            self.refresh()

    def _on_change(self, change: Any) -> None:
        self._overview_due.start(1000)
        layer = self._session.derived.get(COLOURS)
        if self.by != BY_CLASS:
            return
        if layer is not None and layer.visible and len(change.reclassed) <= 20:
            self._recolour(np.array([*change.reclassed, *change.reshaped[:20]], np.uint32))
        elif change.reclassed:
            self.refresh()

    def _on_measured(self) -> None:
        self._overview_due.start(300)
        if self.by not in ("", BY_CLASS):
            ids = self._session.measuring.last_measured
            if ids is None:
                self.refresh()
            else:
                self._recolour(ids)

    def _recolour(self, ids: np.ndarray) -> None:
        view = self._session.view
        for box in self._session.work.labels.extents(ids).boxes.tolist():
            if slices := view.slices_of(Window(*box)):
                self._on_repainted(slices)

    def _show_overview(self) -> None:
        session, view = self._session, self._session.view
        is_far = view.layer is not None and view.is_windowed and not view.step
        if is_far and session.work.labels.chunks:
            labels, names = session.work.labels.copy(), list(self.class_names)
            classes = session.work.state.all_classes if self.by == BY_CLASS else {}

            def show(result: tuple[np.ndarray, int]) -> None:
                session.derived.show(OVERVIEW, "image", result[0], (0, 0), result[1], rgb=True)
                session.derived.set_visible(OVERVIEW, not view.step)

            self._overview.start("Mapping", lambda _: density_map(labels, classes, names), show)
        else:
            session.derived.set_visible(OVERVIEW, False)
