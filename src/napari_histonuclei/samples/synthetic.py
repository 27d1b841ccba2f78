"""Generated H&E-like tissue whose nuclei, classes and tissue types are known exactly."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window
from napari_histonuclei.stains.separation import mix

PIXEL_SIZE_UM = 0.25
STAINS = np.array([[0.60, 0.74, 0.30], [0.17, 0.92, 0.35]])
TISSUE_NAMES = {1: "epithelium", 2: "stroma", 3: "glass"}
EPITHELIUM, STROMA, GLASS = TISSUE_NAMES


class Kind(NamedTuple):
    """A class of nucleus. The radius is in pixels, and the stain an optical density."""

    name: str
    radius: float
    variety: float
    elongation: float
    haematoxylin: float
    grain: float


BENIGN = Kind("epithelial", 11.5, 0.07, 1.25, 0.62, 0.06)
TUMOUR = Kind("tumour", 16, 0.16, 1.35, 0.58, 0.13)
IMMUNE = Kind("immune", 9, 0.07, 1.08, 1.05, 0.08)
STROMAL = Kind("stromal", 8.5, 0.12, 2.8, 0.7, 0.07)


@dataclass(frozen=True, eq=False)
class SyntheticTissue:
    image: Image
    nuclei: Nuclei
    tissue: np.ndarray  # the keys of TISSUE_NAMES


def synthetic_tissue(
    shape: tuple[int, int] = (1000, 1000), seed: int = 0, malignant: bool = True
) -> SyntheticTissue:
    """Nests of epithelium in fibrous stroma at 40x. The same seed gives the same tissue."""
    rng = np.random.default_rng(seed)
    layout = _noise(rng, shape, 170)
    tissue = np.full(shape, STROMA, np.uint8)
    tissue[layout > np.quantile(layout, 0.58)] = EPITHELIUM
    tissue[layout < np.quantile(layout, 0.07)] = GLASS
    labels, kinds = _scatter_nuclei(tissue, layout, TUMOUR if malignant else BENIGN, rng)

    fibres = np.sin(22 * layout + 1.2 * _noise(rng, shape, 26))
    haematoxylin = np.array([0, 0.17, 0.05, 0], np.float32)[tissue]
    eosin = np.array([0, 0.2, 0.24, 0], np.float32)[tissue] + 0.09 * fibres * (tissue == STROMA)
    mottle = 1 + 0.16 * _noise(rng, shape, 9) + 0.12 * _noise(rng, shape, 3)
    darkness = np.array([0, *(kind.haematoxylin * rng.normal(1, 0.07) for kind in kinds)])
    grain = np.array([0, *(kind.grain for kind in kinds)])
    rim = cv2.erode(labels.astype(np.float32), np.ones((5, 5), np.uint8)) != labels
    nuclear = darkness[labels] + grain[labels] * (_noise(rng, shape, 3.5) + 1.2 * rim)
    amounts = np.dstack(
        [np.where(labels, nuclear, haematoxylin * mottle), np.where(labels, 0.1, eosin * mottle)]
    ).astype(np.float32)
    amounts = cv2.GaussianBlur(amounts, (0, 0), 1) * rng.normal(1, 0.06, 2).astype(np.float32)
    rgb = (0.96 * mix(amounts, STAINS) + rng.normal(0, 1.5, (*shape, 3))).clip(0, 255)

    pixel_size = PixelSize(PIXEL_SIZE_UM, "file")
    return SyntheticTissue(
        Image([rgb.astype(np.uint8)], "synthetic tissue", pixel_size),
        Nuclei(labels, pixel_size, classes={i: kind.name for i, kind in enumerate(kinds, 1)}),
        tissue,
    )


def _noise(rng: np.random.Generator, shape: tuple[int, int], grain: float) -> np.ndarray:
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _scatter_nuclei(
    tissue: np.ndarray, layout: np.ndarray, epithelial: Kind, rng: np.random.Generator
) -> tuple[np.ndarray, list[Kind]]:
    """Drop nuclei at random wherever they fit. They may touch, and stromal ones follow the fibres."""
    labels = np.zeros(tissue.shape, np.uint32)
    kinds: list[Kind] = []
    infiltrate = _noise(rng, (len(tissue), tissue.shape[1]), 140)
    direction = np.arctan2(*np.gradient(layout)) + np.pi / 2
    for row, column in rng.integers(tissue.shape, size=(tissue.size // 600, 2)).tolist():
        if tissue[row, column] == EPITHELIUM:
            kind, angle = epithelial, rng.uniform(0, np.pi)
        elif tissue[row, column] == STROMA and rng.random() < 0.17 + (infiltrate[row, column] > 1):
            kind = IMMUNE if infiltrate[row, column] > 0.6 else STROMAL
            angle = direction[row, column]
        else:
            continue
        window = Window(row, column, row + 1, column + 1).grown(40).clipped(tissue.shape)
        rows, columns = np.ogrid[window.slices]
        place = (columns - column + 1j * (rows - row)) * np.exp(-1j * angle)
        place = place.real / kind.elongation**0.5 + 1j * place.imag * kind.elongation**0.5
        wobble = 1 + 0.3 * kind.variety * np.sin(3 * np.angle(place) + rng.uniform(0, 7))
        mask = np.abs(place) < kind.radius * np.exp(rng.normal(0, kind.variety)) * wobble
        nearby = labels[window.slices]
        if np.count_nonzero(nearby[mask]) < 0.02 * mask.sum():
            kinds.append(kind)
            nearby[mask & (nearby == 0)] = len(kinds)
    return labels, kinds


@cache
def synthetic_cohort() -> list[tuple[Image, str, str]]:
    """Two small images, with their class and patient, for each of eight made-up patients."""
    cohort = []
    for number in range(16):
        patient, is_malignant = f"synthetic {number // 2 + 1}", number >= 8
        image = synthetic_tissue((400, 400), 100 + number, is_malignant).image
        named = replace(image, name=f"{patient}{'ab'[number % 2]}")
        cohort.append((named, "malignant" if is_malignant else "benign", patient))
    return cohort
