"""Trains and applies pixel models on open images, quickly enough to follow each stroke."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.classification.model import Model, Trained
from napari_histonuclei.classification.pixels.features import (
    PixelFeatures,
    features_for,
    features_of,
    tiles_of,
)
from napari_histonuclei.classification.pixels.predict import (
    PixelPrediction,
    classify_pixels,
    feature_window,
)
from napari_histonuclei.classification.pixels.samples import LabelledImage
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, tracked
from napari_histonuclei.core.window import Window

KEPT_BYTES = 900_000_000
LIVE_PIXELS = 5_000_000  # of a larger image, each stroke updates only the part in view


@dataclass(frozen=True, eq=False)
class OpenStrokes:
    image: Image
    strokes: ChunkedLabels
    classes: list[str]


class PixelTeacher:
    """`folders` hold masks, scribbles or projects to learn from as well."""

    def __init__(self) -> None:
        self.folders: list[Path] = []
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[Image, Any, Window], np.ndarray] = OrderedDict()

    def prepare(self, image: Image, seen: Window, progress: Progress) -> None:
        """Do what the first stroke would otherwise wait for."""
        import napari_histonuclei.jobs.train_pixels  # noqa: F401

        features = features_for(PixelTraining())
        for tile in tracked(
            tiles_of(features, image.shape, self.live_window(image, seen)), progress
        ):
            self._features(features, image, feature_window(features, tile, image.shape))

    def train(
        self,
        opened: Sequence[OpenStrokes],
        settings: PixelTraining,
        scored: bool,
        progress: Progress,
        on_search: Callable[[dict[str, Any]], None] | None = None,
    ) -> Trained:
        from napari_histonuclei.classification.pixels.train import train_on_pixels
        from napari_histonuclei.jobs.train_pixels import number_alike, read_labelled_images

        features = features_for(settings)
        named = [
            (
                LabelledImage(
                    own.image.title,
                    partial(_itself, own.image),
                    own.strokes,
                    partial(self._features, features, own.image),
                ),
                own.classes,
            )
            for own in opened
        ]
        titles = {own.image.title for own in opened}
        if scored:  # an image that is also open would otherwise be on both sides of the split
            named += [n for n in read_labelled_images(*self.folders) if n[0].title not in titles]
        return train_on_pixels(*number_alike(named), settings, scored, progress, on_search)

    def guess(
        self, model: Model, image: Image, seen: Window | None, progress: Progress
    ) -> PixelPrediction:
        """With None for `seen`, of the whole image."""
        window = seen and self.live_window(image, seen)
        is_kept = (
            model.about.recipe == "default"
            and (window or Window.whole(image.shape)).area <= LIVE_PIXELS
        )
        source = partial(self._features, features_of(model), image) if is_kept else None
        return classify_pixels(model, image, progress=progress, window=window, source=source)

    @staticmethod
    def live_window(image: Image, seen: Window) -> Window:
        whole = Window.whole(image.shape)
        return whole if whole.area <= LIVE_PIXELS else (seen if seen.area else whole).middle(2048)

    def _features(self, features: PixelFeatures, image: Image, window: Window) -> np.ndarray:
        key = image, features, window
        with self._lock:
            if key not in self._kept:
                self._kept[key] = features.compute(image, window)
            self._kept.move_to_end(key)
            while (
                sum(values.nbytes for values in self._kept.values()) > KEPT_BYTES
                and len(self._kept) > 1
            ):
                self._kept.popitem(last=False)
            return self._kept[key]


def _itself(image: Image) -> Image:
    return image
