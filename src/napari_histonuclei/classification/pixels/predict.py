"""Applies a classifier of pixels, tile by tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import shapely

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.pixels.features import (
    PixelFeatures,
    as_in_paper,
    features_of,
    tiles_of,
)
from napari_histonuclei.core.chunked import ChunkedLabels, Labels
from napari_histonuclei.core.image import SLIDE_PIXELS, Image
from napari_histonuclei.core.labels import relabel
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.regions import Region
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.polygons import trace_polygons
from napari_histonuclei.files.shelf import Arrays, Shelf
from napari_histonuclei.files.spill import spilled_labels
from napari_histonuclei.segmentation.tiles import is_glass

OVERVIEW_PIXELS = 4_000_000
type FeatureSource = Callable[[Window], np.ndarray]


@dataclass(frozen=True, eq=False)
class PixelPrediction:
    """`classes` covers `window` and numbers the model's classes from 1.

    `probabilities` is (rows, columns, classes) from 0 to 255, for every `step`th pixel.
    """

    model: Model
    window: Window
    classes: Labels
    probabilities: np.ndarray
    step: int
    areas_px2: dict[str, int]

    @property
    def mask(self) -> Labels:
        """With the values that the training masks had."""
        values = np.array(self.model.about.class_values)
        numbers = np.arange(1, len(values) + 1)
        if isinstance(self.classes, np.ndarray):
            return relabel(self.classes, numbers, values, np.min_scalar_type(values.max()).type)
        return self.classes.mapped(lambda chunk: relabel(chunk, numbers, values))

    def regions(self, wanted: Sequence[str] = ()) -> list[Region]:
        """The area of each class, or only of those wanted, to within a few pixels."""
        classes = dict(enumerate(self.model.about.classes, 1))
        return class_regions(self.classes, classes, wanted, self.window.origin)


def class_regions(
    mask: Labels, names: dict[int, str], wanted: Sequence[str], origin: tuple[int, int] = (0, 0)
) -> list[Region]:
    """A wanted class that is absent gets an empty region, since none at all would mean everywhere."""
    step = max(4, _overview_step(Window.whole(mask.shape)))
    coarse = relabel(mask[::step, ::step], np.array(list(names)), np.arange(len(names)) + 1)
    # Cells meet half way between their samples, and the outer ones reach the mask's edges.
    down, across = (
        np.array([0, *np.arange(step, length, step) - (step - 1) / 2, length]) + start
        for length, start in zip(mask.shape, origin, strict=True)
    )

    def in_pixels(corners: np.ndarray) -> np.ndarray:
        columns, rows = corners.astype(int).T
        return np.column_stack([across[columns], down[rows]])

    found = {
        list(names.values())[n - 1]: shapely.transform(area, in_pixels)
        for n, area in trace_polygons(coarse).items()
    }
    return [
        Region(name, found.get(name, shapely.Polygon()), predicted=True)
        for name in names.values()
        if name in (wanted or found)
    ]


def _overview_step(window: Window) -> int:
    return max(1, int(np.ceil(np.sqrt(window.area / OVERVIEW_PIXELS))))


def classify_pixels(
    model: Model,
    image: Image,
    workers: Workers = LOCAL,
    progress: Progress = silent,
    window: Window | None = None,
    source: FeatureSource | None = None,
    folder: Path | None = None,
) -> PixelPrediction:
    """`source` stands in for computing a tile's features, where they are already known.

    `folder` keeps a slide's finished tiles, and gives back those of a stopped run.
    """
    model.require("pixels")
    window, count = window or Window.whole(image.shape), len(model.about.classes)
    features = features_of(model)
    if workers is LOCAL and model.encoder:  # a tile takes 0.6 GB, and the network uses every core
        workers = Workers(min(workers.count, 2))
    if model.about.paper_preprocessing:
        small = as_in_paper(image)
        odds = _probabilities(model, features.compute(small, Window.whole(small.shape)))
        tiles, predict = (
            window.tiles(2048),
            partial(_enlarge, odds, (0, 0), np.divide(image.shape, 300)),
        )
    else:
        tiles = tiles_of(features, image.shape, window)
        predict = partial(_predict_tile, model, features, image, source)
    step = _overview_step(window)
    shelf = Shelf(folder, partial(_packed_tile, predict, window, step), tiles, workers, progress)
    classes: Labels
    if window.area <= SLIDE_PIXELS:
        classes = np.zeros(window.shape, np.uint8)
    else:
        classes = spilled_labels(window.shape, folder) if folder else ChunkedLabels(window.shape)
    overview = np.zeros((*(-(-n // step) for n in window.shape), count), np.uint8)
    areas = np.zeros(count + 1, int)
    for tile, arrays in zip(tiles, shelf, strict=True):
        placed, odds = tile.overlap(window).within(window), arrays["odds"]
        best = np.frombuffer(imagecodecs.zstd_decode(arrays["best"]), np.uint8)
        classes[placed.slices] = best.reshape(placed.shape)
        areas += arrays["areas"]
        top, left = (-(-edge // step) for edge in placed.origin)
        overview[top : top + odds.shape[0], left : left + odds.shape[1]] = odds
    named = dict(zip(model.about.classes, areas[1:].tolist(), strict=True))
    return PixelPrediction(model, window, classes, overview, step, named)


def _packed_tile(
    predict: Callable[[Window], tuple[np.ndarray, np.ndarray]],
    window: Window,
    step: int,
    tile: Window,
) -> Arrays:
    """What is kept of a tile's part of the window. Unpacked, a slide's would take gigabytes."""
    part = tile.overlap(window)
    best, odds = (values[part.within(tile).slices] for values in predict(tile))
    top, left = (-edge % step for edge in part.within(window).origin)
    return {
        "best": np.frombuffer(imagecodecs.zstd_encode(best.ravel(), level=1), np.uint8),
        "odds": odds[top::step, left::step].copy(),
        "areas": np.bincount(best.ravel(), minlength=odds.shape[2] + 1),
    }


def feature_window(features: PixelFeatures, tile: Window, shape: tuple[int, int]) -> Window:
    """A cell more all round, so that enlarging gives the same at a tile's edge as inside one."""
    return tile.grown(features.step).clipped(shape).aligned(features.step)


def _probabilities(model: Model, features: np.ndarray) -> np.ndarray:
    return model.probabilities(features.reshape(-1, features.shape[2])).reshape(
        *features.shape[:2], -1
    )


def _predict_tile(
    model: Model, features: PixelFeatures, image: Image, source: FeatureSource | None, tile: Window
) -> tuple[np.ndarray, np.ndarray]:
    around = feature_window(features, tile, image.shape)
    if image.is_slide and is_glass(image, tile.grown(256).clipped(image.shape), 8):
        # Featureless glass is the same throughout, so a small piece of it speaks for the tile.
        piece = Image([image.read(tile.clipped(image.shape).middle(64))], image.name)
        odds = _probabilities(
            model, features.compute(piece, Window.whole(piece.shape).aligned(features.step))
        )
        return _enlarge(odds.mean((0, 1), keepdims=True), tile.origin, (1, 1), tile)
    values = source(around) if source else features.compute(image, around)
    return _enlarge(_probabilities(model, values), around.origin, (features.step,) * 2, tile)


def _enlarge(
    odds: np.ndarray, origin: tuple[int, int], step: Sequence[float] | np.ndarray, tile: Window
) -> tuple[np.ndarray, np.ndarray]:
    """The best class from 1, and the probabilities from 0 to 255, for each pixel of the tile."""
    down, across = (np.subtract(tile.origin, origin) + 0.5) / step - 0.5
    warp = np.array([[1 / step[1], 0, across], [0, 1 / step[0], down]])
    how = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    maps = [
        cv2.warpAffine(np.ascontiguousarray(odds[..., n]), warp, tile.shape[::-1], **how)
        for n in range(odds.shape[2])
    ]
    best, highest = np.ones(tile.shape, np.uint8), maps[0]
    for number, values in enumerate(maps[1:], 2):
        np.putmask(best, values > highest, number)
        highest = np.maximum(highest, values)
    return best, cv2.merge([cv2.convertScaleAbs(values, alpha=255) for values in maps])
