"""Trains and applies nucleus models on open images, quickly enough to follow each click."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_histonuclei.classification.model import Model, Trained
from napari_histonuclei.classification.nuclei.features import measured_features
from napari_histonuclei.classification.nuclei.live import KnownActivations
from napari_histonuclei.classification.nuclei.predict import nucleus_probabilities
from napari_histonuclei.classification.scale import scale_for_model, scale_of_set
from napari_histonuclei.classification.settings import NucleusTraining
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.progress import Progress, portion, tracked
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.measurer import Columns
from napari_histonuclei.network.runner import Network, shipped_network

if TYPE_CHECKING:
    from napari_histonuclei.classification.nuclei.train import LabelledNuclei

LIVE_NUCLEI = 25_000  # of more than this, each click classifies only those nearest the view


@dataclass(frozen=True, eq=False)
class OpenNuclei:
    """An open image as it stands. `columns` is its table, if that is up to date."""

    image: Image
    labels: ChunkedLabels
    classes: dict[int, str]
    columns: Columns | None
    seen: Window

    def table_of(self, rows: np.ndarray | slice) -> tuple[Columns, np.ndarray]:
        """Some rows of the table, and their positions."""
        columns = {name: values[rows] for name, values in (self.columns or {}).items()}
        return columns, np.column_stack([columns["y"], columns["x"]])

    def near_view(self) -> np.ndarray | slice:
        if self.columns is None or len(self.columns["label"]) <= LIVE_NUCLEI:
            return slice(None)
        y, x = np.add(self.seen.origin, np.divide(self.seen.shape, 2))
        distance = np.maximum(np.abs(self.columns["y"] - y), np.abs(self.columns["x"] - x))
        return np.argpartition(distance, LIVE_NUCLEI)[:LIVE_NUCLEI]


@dataclass(frozen=True, eq=False)
class Guesses:
    classes: dict[int, str]
    by_doubt: list[int]  # the ids whose two likeliest classes are closest come first

    def least_certain(self, labelled: Container[int]) -> int | None:
        """The next one, so that asking again moves on."""
        while self.by_doubt:
            if (label := self.by_doubt.pop(0)) not in labelled:
                return label
        return None


class NucleusTeacher:
    """`folders` hold projects, or typed labels, to learn from as well."""

    def __init__(self) -> None:
        self.folders: list[Path] = []
        self._lock = threading.Lock()
        self._known: weakref.WeakKeyDictionary[Image, KnownActivations] = (
            weakref.WeakKeyDictionary()
        )
        self._scales: weakref.WeakKeyDictionary[Image, PixelSize] = weakref.WeakKeyDictionary()
        self._from_folders: dict[tuple[Path, float], list[LabelledNuclei]] = {}

    def prepare(self, nuclei: OpenNuclei, progress: Progress) -> None:
        """Do what the first click would otherwise wait for."""
        import napari_histonuclei.jobs.train_nuclei  # noqa: F401

        points = nuclei.table_of(nuclei.near_view())[1]
        self._activations(
            shipped_network(), nuclei.image, self._scale(nuclei.image).um, points, progress
        )

    def train(
        self,
        opened: Sequence[OpenNuclei],
        settings: NucleusTraining,
        scored: bool,
        progress: Progress,
    ) -> Trained:
        from napari_histonuclei.classification.nuclei.train import LabelledNuclei, train_on_nuclei
        from napari_histonuclei.jobs.train_nuclei import COLUMNS, labelled_nuclei, sources_in

        if not opened and not self.folders:
            raise HistonucleiError("Label some nuclei first, or add a folder of projects.")
        scale = self._scale(opened[0].image if opened else sources_in(self.folders[0])[0]()[0])
        sets = []
        for nuclei in opened:
            image, um = nuclei.image, nuclei.image.known_um or scale.um
            if nuclei.columns is None:
                sets.append(
                    labelled_nuclei(image, Nuclei(nuclei.labels, classes=nuclei.classes), um)
                )
                continue
            columns, points = nuclei.table_of(
                np.flatnonzero(np.isin(nuclei.columns["label"], list(nuclei.classes)))
            )
            parts = (
                measured_features(columns, COLUMNS, um),
                self._activations(shipped_network(), image, um, points, progress),
            )
            classes = [nuclei.classes[label] for label in columns["label"].tolist()]
            sets.append(
                LabelledNuclei(
                    image.title, image.identity, columns["label"], points, np.hstack(parts), classes
                )
            )
        titles = {nuclei.image.title for nuclei in opened if nuclei.classes}
        for folder in self.folders:
            if scored or (folder, scale.um) not in self._from_folders:
                sources = tracked(sources_in(folder), portion(progress, 0, 0.5))
                self._from_folders[folder, scale.um] = [
                    labelled_nuclei(*source(), scale.um) for source in sources
                ]
            # An image that is also open would otherwise be on both sides of the split.
            sets += [own for own in self._from_folders[folder, scale.um] if own.title not in titles]
        return train_on_nuclei(sets, COLUMNS, scale, settings, scored, portion(progress, 0.5, 1))

    def guess(
        self, model: Model, nuclei: OpenNuclei, progress: Progress, everywhere: bool = False
    ) -> Guesses:
        image = nuclei.image
        um = scale_for_model(image, model) if everywhere else self._scale(image).um
        columns, points = nuclei.table_of(slice(None) if everywhere else nuclei.near_view())
        odds = nucleus_probabilities(
            model, columns, self._activations(model.network, image, um, points, progress), um
        )
        names, ranked = np.array(model.about.classes, object)[odds.argmax(1)], np.sort(odds, axis=1)
        by_doubt = columns["label"][np.argsort(ranked[:, -1] - ranked[:, -2])[:1000]]
        return Guesses(
            dict(zip(columns["label"].tolist(), names.tolist(), strict=True)), by_doubt.tolist()
        )

    def _scale(self, image: Image) -> PixelSize:
        if image not in self._scales:
            self._scales[image] = scale_of_set([lambda: image])
        return self._scales[image]

    def _activations(
        self, network: Network, image: Image, um: float, points: np.ndarray, progress: Progress
    ) -> np.ndarray:
        with self._lock:
            known = self._known.get(image)
            if known is None or (known.network, known.scale_um) != (network, um):
                known = self._known[image] = KnownActivations(network, um)
            return known.at(image, points, progress)
