"""What each recipe sees of a pixel. Any aligned window gives what the whole image would."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from napari_histonuclei.classification.activations import Maps, encode
from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.pixels.filter_bank import MARGIN, apply_filters, filter_names
from napari_histonuclei.classification.pixels.nucleus_maps import BUMPS, DISCS, bumps, discs
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import ENCODER_WIDTHS, STRIDE, Network, shipped_network
from napari_histonuclei.segmentation.grid import CELL, Grid

SHRINKS = (1, 2, 4, 8)
NETWORK_MARGIN = 128  # pixels of the shrunk image
SIGMAS = (0.5, 1, 2, 4, 8, 16)  # of the filters, in pixels of the image shrunk by 4


@dataclass(frozen=True)
class EncoderFeatures:
    """The default recipe: activations at four sizes, multiscale filters, and maps of nuclei."""

    network: Network
    nucleus_maps: tuple[str, ...] = DISCS  # a saved model may read others, or none
    step: ClassVar[int] = 8
    tile: ClassVar[int] = 1536

    @property
    def names(self) -> list[str]:
        _, quarter, eighth, sixteenth = ENCODER_WIDTHS
        names = []
        for shrink in SHRINKS:
            names += [f"network at 1/{shrink} size"] * (eighth + sixteenth)
            if shrink <= 2:
                names += [f"network at 1/{shrink} size, smoothed"] * (quarter + eighth)
            if shrink == 2:
                names += self.nucleus_maps
            if shrink == 4:
                names += [f"filters at {4 * sigma:g} px" for sigma in SIGMAS for _ in range(8)]
        return names

    @property
    def emphasis(self) -> np.ndarray:
        """The few maps of nuclei would be drowned by a thousand activations."""
        return np.where(np.isin(self.names, DISCS), 15, 1)

    def compute(self, image: Image, window: Window) -> np.ndarray:
        """(rows, columns, features), a cell for each `step` pixels of an aligned window."""
        rows, columns = (
            np.arange(part.start, part.stop, self.step) + (self.step - 1) / 2
            for part in window.slices
        )
        features, filled = np.empty((len(rows), len(columns), len(self.names)), np.float32), 0
        for shrink in SHRINKS:
            grid = Grid(CELL * shrink)
            around = grid.surround(window, NETWORK_MARGIN, image.shape)
            rgb = grid.read(image, around)
            levels = encode(self.network, rgb, shrink)
            views = [levels[8].blurred(1), levels[16].blurred(0.6)]
            if shrink <= 2:
                views += [levels[n].coarsened(STRIDE * shrink).blurred(2) for n in (4, 8)]
            if shrink == 2 and self.nucleus_maps:
                draw = bumps if self.nucleus_maps == BUMPS else discs
                views.append(draw(self.network.first_maps(rgb), 2 * shrink))
            if shrink == 4:
                views.append(Maps(_multiscale_filters(rgb), shrink))
            for view in views:
                start, filled = filled, filled + view.values.shape[2]
                features[..., start:filled] = view.on_grid(rows - around.top, columns - around.left)
        return features


def _multiscale_filters(rgb: np.ndarray) -> np.ndarray:
    density = -np.log((rgb + np.float32(8)) / 263)
    grey, maps = cv2.transform(density, np.full((1, 3), 1 / 3)), []
    for sigma in SIGMAS:
        colours, mean, square = (
            cv2.GaussianBlur(x, (0, 0), sigma) for x in (density, grey, grey * grey)
        )
        down, across, *curvatures = (
            cv2.Sobel(mean, -1, *order) * sigma for order in ((0, 1), (1, 0), (2, 0), (0, 2))
        )
        maps += [
            colours,
            np.sqrt(np.maximum(square - mean * mean, 0)),
            down,
            np.hypot(down, across),
            *curvatures,
        ]
    return np.dstack(maps)


@dataclass(frozen=True)
class FilterFeatures:
    """GA-PCA-DT: some of the filter bank, at every pixel."""

    names: tuple[str, ...]
    step: ClassVar[int] = 1
    tile: ClassVar[int] = 1024

    def compute(self, image: Image, window: Window) -> np.ndarray:
        around = Grid(CELL).surround(window, MARGIN, image.shape)
        maps = apply_filters(Grid(CELL).read(image, around), self.names)
        return np.atleast_3d(cv2.merge([values[window.within(around).slices] for values in maps]))


type PixelFeatures = EncoderFeatures | FilterFeatures


def features_for(settings: PixelTraining) -> PixelFeatures:
    if settings.recipe == "default":
        return EncoderFeatures(shipped_network())
    families = [
        name
        for name in settings.families.split(", ")
        if name != "colour" or not settings.paper_preprocessing
    ]
    return FilterFeatures(tuple(filter_names(families or ["raw"])))


def features_of(model: Model) -> PixelFeatures:
    return (
        EncoderFeatures(model.network, model.about.columns)
        if model.about.recipe == "default"
        else FilterFeatures(model.about.columns)
    )


def tiles_of(
    features: PixelFeatures, shape: tuple[int, int], window: Window | None = None
) -> list[Window]:
    """The image's tiles that touch a window. They lie on the recipe's grid, and may overhang."""
    step = features.step
    cells = Window(*(edge // step for edge in Window.whole(shape).aligned(step)))
    tiles = [Window(*(edge * step for edge in tile)) for tile in cells.tiles(features.tile // step)]
    return [tile for tile in tiles if window is None or tile.overlap(window).area]


def as_in_paper(image: Image) -> Image:
    """Grey, and 300 × 300."""
    grey = cv2.cvtColor(
        image.glance(Window.whole(image.shape), min(image.shape) / 1200), cv2.COLOR_RGB2GRAY
    )
    return Image([cv2.resize(grey, (300, 300), interpolation=cv2.INTER_AREA)], image.name)
