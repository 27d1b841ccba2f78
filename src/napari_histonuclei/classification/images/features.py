"""What each recipe takes from an image, at a scale that the caller has settled."""

from typing import Any

import numpy as np

from napari_histonuclei.classification.cache import Arrays
from napari_histonuclei.classification.images.visual_words import count_words, describe
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.measurer import Columns
from napari_histonuclei.measurement.summary import group_figures
from napari_histonuclei.measurement.table import measure_all, to_table
from napari_histonuclei.measurement.units import in_units
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.network_method import NetworkMethod
from napari_histonuclei.segmentation.outline import Outliner
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.stains import StainSettings, fit_stains, separate_stains
from napari_histonuclei.segmentation.votes import Election
from napari_histonuclei.stains.separation import to_grey

PAPER_PER_NUCLEUS = 26  # the table's first measurements are the paper's
PAPER_PER_IMAGE = (
    "density_per_mm2",
    "nuclear_area_share",
    "nucleus_area_variation",
    "mean_nearest_neighbour_um",
    "heterochromatin_share",
)
PAPER_COLUMNS = PAPER_PER_NUCLEUS + len(PAPER_PER_IMAGE)
# In the default recipe, by the first word of a feature's name. Chosen on held-out patients.
WEIGHTS = {"mean": 1.0, "image": 1.0, "spread": 0.2, "network": 0.1}
SELECTION = Settings(sensitivity=0.375)  # a mean probability of 0.65 and up


class PlainOutlining(NetworkMethod):
    """Saved models learned from these nuclei, so they stay as they are when outlining improves."""

    margin = 64  # the first look alone needs no more

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        election = Election.of_first_look(self.network.first_maps(rgb))
        confidence = election.pieces.traits()["nuclear"]
        return election.labels(window.shape, np.arange(len(confidence))), confidence


def image_features(rgb: np.ndarray, scale_um: float, recipe: str, network: Network) -> Arrays:
    """`values` with their `names`; for the paper's recipe, also the SIFT `descriptors`."""
    image = as_image(rgb, scale_um)
    method = PlainOutlining(network, Grid.for_pixel_size(scale_um))
    outliner = Outliner(image, PixelSize(scale_um, "user"), method)
    nuclei = outliner.assemble(map(outliner, outliner.tiles()), SELECTION)
    columns = measure_all(image, nuclei.labels)[1]
    rgb = _working_pixels(image, outliner)
    named = _handcrafted(columns, image, recipe)
    extras = {}
    if recipe == "paper":
        stains = separate_stains(
            rgb, fit_stains(np.ascontiguousarray(rgb[::3, ::3]), StainSettings()), StainSettings()
        )
        extras["descriptors"] = describe(to_grey(stains.preprocessed))
    else:
        for depth, level in enumerate(network.activations(rgb), 1):
            for statistic, values in (
                ("mean", level.mean((1, 2))),
                ("deviation", level.std((1, 2))),
            ):
                named += [(f"network level {depth}, {statistic}", value) for value in values]
    names, values = zip(*named, strict=True)
    return {
        "names": np.array(names),
        "values": np.nan_to_num(np.array(values, np.float32)),
        **extras,
    }


def feature_row(features: Arrays, codebook: np.ndarray | None) -> np.ndarray:
    """What the classifier takes."""
    if codebook is None:
        return features["values"]
    return np.concatenate([features["values"], count_words(features["descriptors"], codebook)])


def _working_pixels(image: Image, outliner: Outliner) -> np.ndarray:
    grid = outliner.method.grid
    height, width = (max(1, round(length * grid.zoom)) for length in image.shape)
    return np.ascontiguousarray(
        grid.read(image, Window.whole(image.shape).aligned(grid.step))[:height, :width]
    )


def _handcrafted(columns: Columns, image: Image, recipe: str) -> list[tuple[str, Any]]:
    table = to_table(columns, image.known_um, {}, None)
    figures = in_units(
        group_figures(table, Window.whole(image.shape).area, image.known_um), image.known_um
    )
    measured = table.iloc[:, 3 : 3 + PAPER_PER_NUCLEUS] if recipe == "paper" else table.iloc[:, 3:]
    named = [(f"mean {name}", value) for name, value in measured.mean().items()]
    named += [(f"image {name}", figures[name]) for name in PAPER_PER_IMAGE]
    if recipe != "paper":
        named += [(f"spread of {name}", value) for name, value in measured.std(ddof=0).items()]
    return named
