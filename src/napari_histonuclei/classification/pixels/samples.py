"""Labelled pixels, drawn from images with masks or strokes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.classification.pixels.features import PixelFeatures, as_in_paper, tiles_of
from napari_histonuclei.classification.pixels.predict import FeatureSource, feature_window
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, tracked
from napari_histonuclei.core.window import Window

EVEN_SAMPLES = 40_000
PER_CLASS = 5_000


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """`labels` numbers the classes from 1, with 0 for pixels that the user said nothing about.

    The image is opened only when it is needed. `source` gives features that are already known.
    """

    title: str
    open: Callable[[], Image]
    labels: ChunkedLabels
    source: FeatureSource | None = None

    @property
    def is_dense(self) -> bool:
        return bool(self.labels.extents().areas.sum() == Window.whole(self.labels.shape).area)

    def as_in_paper(self) -> LabelledImage:
        step = max(1, min(self.labels.shape) // 1200)
        small = cv2.resize(
            self.labels[::step, ::step].astype(np.uint8),
            (300, 300),
            interpolation=cv2.INTER_NEAREST_EXACT,
        )
        return LabelledImage(self.title, lambda: as_in_paper(self.open()), ChunkedLabels.of(small))


@dataclass(frozen=True, eq=False)
class Samples:
    """`is_even` marks those drawn evenly, which alone are scored. The rest top up rare classes."""

    features: np.ndarray
    y: np.ndarray
    images: np.ndarray
    points: np.ndarray
    is_even: np.ndarray
    identities: list[str]  # of each example's image


def class_areas(examples: Sequence[LabelledImage], count: int) -> np.ndarray:
    extents = [example.labels.extents() for example in examples]
    return sum(np.bincount(e.ids, e.areas, count + 1)[1 : count + 1] for e in extents) + np.zeros(
        count
    )


def draw_samples(
    examples: Sequence[LabelledImage],
    areas: np.ndarray,
    features: PixelFeatures,
    seed: int,
    progress: Progress,
    even: int = EVEN_SAMPLES,
    per_class: int = PER_CLASS,
) -> Samples:
    """`areas` is how many pixels each class has. Classes with none are left out of the numbering."""
    rng = np.random.default_rng(seed)
    even_rate = even / areas.sum()
    rates = np.append(0, np.maximum(per_class / np.maximum(areas, 1), even_rate) * (areas > 0))

    identities: list[str] = []

    def draw(number: int, example: LabelledImage) -> Iterator[tuple[np.ndarray, ...]]:
        image = example.open()
        identities.append(image.identity)
        for tile in tiles_of(features, image.shape):
            if not example.labels.copy(tile).chunks:
                continue
            labels = example.labels[tile.slices]
            places = np.flatnonzero(labels)
            chance, values = rng.random(len(places), np.float32), labels.take(places)
            chosen = chance < rates.take(values, mode="clip") * (values <= len(areas))
            if chosen.any():
                around = feature_window(features, tile, image.shape)
                cells = (
                    example.source(around) if example.source else features.compute(image, around)
                )
                points = np.column_stack(np.divmod(places[chosen], labels.shape[1])) + tile.origin
                found = cells[tuple(((points - around.origin) // features.step).T)]
                y = (np.cumsum(areas > 0) - 1)[values[chosen] - 1]
                yield found, y, np.full(len(y), number), points, chance[chosen] < even_rate

    parts = [
        part for n, example in enumerate(tracked(examples, progress)) for part in draw(n, example)
    ]
    values, y, images, points, is_even = map(np.concatenate, zip(*parts, strict=True))
    return Samples(values, y, images, points, is_even, identities)
