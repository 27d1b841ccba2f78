"""Stage 2: marks each nucleus with a seed (Kurmi et al. 2.1)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import model_validator

from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.stains.separation import to_grey

# Otsu splits anything, even the noise of blank glass. These are the lowest thresholds it may give.
FLOORS = (0.2, 0.015, 0.01)


class SeedSettings(SettingsModel):
    black: float = setting(
        0.2,
        "Black point",
        "Grey below this becomes black. 0 leaves the grey alone.",
        ge=0,
        le=0.35,
    )
    knee: float = setting(
        0.58, "Stretch up to", "Grey from the black point to this is stretched.", ge=0.36, le=0.9
    )
    smoothing_um: float = setting(
        0.58, "Smoothing", "The narrow Gaussian of the DoG.", unit="µm", ge=0.2, le=1.5
    )
    background_um: float = setting(
        8.0, "Background", "The wide Gaussian of the DoG.", unit="µm", ge=2, le=12
    )
    blob_um: float = setting(
        1.8, "Blob scale", "The Gaussian of the HLoG: about half a radius.", unit="µm", ge=0.8, le=4
    )
    grey_factor: float = setting(
        0.97, "Grey threshold", "Multiplies Otsu's threshold of the darkness.", ge=0.5, le=1.5
    )
    dog_factor: float = setting(
        0.53, "DoG threshold", "Multiplies Otsu's threshold of the DoG.", ge=0.1, le=1.5
    )
    hlog_factor: float = setting(
        0.9, "HLoG threshold", "Multiplies Otsu's threshold of the HLoG.", ge=0.1, le=1.5
    )
    use_grey: bool = setting(True, "Grey votes", "Count the enhanced grey's mask.")
    use_dog: bool = setting(True, "DoG votes", "Count the DoG's mask.")
    use_hlog: bool = setting(True, "HLoG votes", "Count the HLoG's mask.")
    erosion_um: float = setting(
        0.91,
        "Erosion",
        "Parts of the mask thinner than twice this get no seed.",
        unit="µm",
        ge=0,
        le=2.5,
    )
    largest_radius_um: float = setting(
        3.3,
        "Largest radius",
        "An eroded patch that reaches farther from its centre may get several seeds.",
        unit="µm",
        ge=1,
        le=15,
    )
    spacing_um: float = setting(
        1.5, "Seed spacing", "The least distance between a patch's seeds.", unit="µm", ge=1, le=6
    )

    @model_validator(mode="after")
    def _check_votes(self) -> Self:
        if not (self.use_grey or self.use_dog or self.use_hlog):
            raise ValueError("At least one of the grey, DoG and HLoG votes must be on")
        return self

    @property
    def of_maps(self) -> tuple[float, ...]:
        """The settings that the three maps depend on."""
        return self.black, self.knee, self.smoothing_um, self.background_um, self.blob_um


class SeedMaps(NamedTuple):
    """Three views in which nuclei are bright. `darkness` is 1 less the enhanced grey."""

    darkness: np.ndarray
    dog: np.ndarray
    hlog: np.ndarray


@dataclass(frozen=True, eq=False)
class Seeds:
    maps: SeedMaps
    mask: np.ndarray
    points: np.ndarray  # (row, column)


def stretch(grey: np.ndarray, black: float, knee: float) -> np.ndarray:
    """Eq. 1: map 8-bit grey from [black, knee] onto [0, knee], and leave the rest."""
    curve = np.interp(np.arange(256) / 255, [black, knee, 1], [0, knee, 1])
    return cv2.LUT(grey, curve.astype(np.float32))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    if sigma > 8 and not (
        image.shape[0] % 4 or image.shape[1] % 4
    ):  # a quarter of the size will do
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return cv2.resize(blur(small, sigma / 4), image.shape[::-1])
    side = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def hessian_of_log(darkness: np.ndarray, sigma: float) -> np.ndarray:
    """The scale-normalised LoG of bright blobs, where its Hessian is negative definite, else 0."""
    blobs = cv2.Laplacian(blur(darkness, sigma), -1, ksize=3, scale=-(sigma**2) / 4)
    yy, xx, xy = (cv2.Sobel(blobs, -1, dx, 2 - dx) for dx in (0, 2, 1))
    return np.maximum(blobs, 0) * ((yy < 0) & (xx * yy > xy * xy))


def seed_maps(preprocessed: np.ndarray, settings: SeedSettings, pixel_um: float) -> SeedMaps:
    darkness = 1 - stretch(to_grey(preprocessed), settings.black, settings.knee)
    narrow = blur(darkness, settings.smoothing_um / pixel_um)
    dog = np.maximum(narrow - blur(darkness, settings.background_um / pixel_um), 0)
    return SeedMaps(darkness, dog, hessian_of_log(darkness, settings.blob_um / pixel_um))


def otsu_thresholds(maps: SeedMaps) -> list[float]:
    """One for each map. The maps lie between 0 and 1."""
    levels = [
        cv2.threshold(cv2.convertScaleAbs(m, alpha=255), 0, 1, cv2.THRESH_OTSU)[0] for m in maps
    ]
    return [max((level + 0.5) / 255, floor) for level, floor in zip(levels, FLOORS, strict=True)]


def find_seeds(
    maps: SeedMaps, thresholds: list[float], settings: SeedSettings, pixel_um: float
) -> Seeds:
    """Combine the three masks, two votes deciding, then erode and place the seeds."""
    factors = (settings.grey_factor, settings.dog_factor, settings.hlog_factor)
    used = (settings.use_grey, settings.use_dog, settings.use_hlog)
    votes = sum(
        (values > threshold * factor).view(np.uint8)
        for values, threshold, factor, counted in zip(maps, thresholds, factors, used, strict=True)
        if counted
    )
    mask = _fill_holes(np.asarray(votes) >= min(2, sum(used)), (5 / pixel_um) ** 2)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5).clip(max=100)
    eroded = depth > settings.erosion_um / pixel_um + 0.5
    # Depth finds the middles of a clump, and the HLoG parts nuclei that leave no neck between them.
    height = blur(depth * pixel_um + 4 * maps.hlog, 0.6 / pixel_um)
    return Seeds(maps, mask, _place_seeds(eroded, height, settings, pixel_um))


def _fill_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    """Open chromatin leaves holes in a nucleus's mask."""
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    return mask | (stats[:, cv2.CC_STAT_AREA] < min(largest, mask.size / 8)).take(holes)


def _place_seeds(
    eroded: np.ndarray, height: np.ndarray, settings: SeedSettings, pixel_um: float
) -> np.ndarray:
    """A patch gets its highest point; one wider than the largest radius gets each of its peaks."""
    count, patches, _, centres = cv2.connectedComponentsWithStats(eroded.view(np.uint8))
    rows, columns = np.divmod(np.flatnonzero(eroded), eroded.shape[1])
    patch, heights = patches[rows, columns], height[rows, columns]
    reach, highest = np.zeros(count), np.zeros(count, np.float32)
    top = np.zeros(count, np.intp)
    np.maximum.at(reach, patch, np.hypot(columns - centres[patch, 0], rows - centres[patch, 1]))
    np.maximum.at(highest, patch, heights)
    tied = np.flatnonzero(heights == highest[patch])
    top[patch[tied]] = tied

    side = 2 * round(settings.spacing_um / pixel_um) + 1
    nearby = cv2.dilate(height, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    is_wide = reach[patch] > settings.largest_radius_um / pixel_um
    chosen = is_wide & (heights == nearby[rows, columns])
    chosen[top[1:]] = True
    peaks = np.zeros(eroded.shape, np.uint8)
    peaks[rows[chosen], columns[chosen]] = 1
    return cv2.connectedComponentsWithStats(peaks)[3][1:, ::-1]  # a flat top is one seed
