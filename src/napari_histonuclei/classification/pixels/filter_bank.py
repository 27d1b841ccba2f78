"""The forty filters of Behar and Shrivastava (doi:10.32604/cmc.2023.031949)."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

MARGIN = 48  # the reach of the widest filter, with room for Canny to follow an edge
type Filter = Callable[[np.ndarray], np.ndarray]


def gabor(grey: np.ndarray, degrees: int, wavelength: int, octaves: int) -> np.ndarray:
    """The magnitude of a Gabor filter. A round envelope lets rows and columns be filtered apart."""
    if wavelength > 6:  # a long wave loses nothing on a smaller image, and its kernel is shorter
        shrink = wavelength // 6
        small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        return cv2.resize(gabor(small, degrees, 6, octaves), grey.shape[::-1])
    sigma = wavelength / np.pi * np.sqrt(np.log(2) / 2) * (2**octaves + 1) / (2**octaves - 1)
    offsets = np.arange(-round(2.5 * sigma), round(2.5 * sigma) + 1)
    envelope = np.exp(-(offsets**2) / (2 * sigma**2))
    x, y = (
        envelope / envelope.sum() * np.exp(2j * np.pi * offsets * share / wavelength)
        for share in (np.cos(np.deg2rad(degrees)), np.sin(np.deg2rad(degrees)))
    )

    def apply(across: np.ndarray, down: np.ndarray) -> np.ndarray | float:
        is_null = min(np.abs(across).max(), np.abs(down).max()) < 1e-9
        return 0.0 if is_null else cv2.sepFilter2D(grey, -1, across, down)

    real = apply(x.real, y.real) - apply(x.imag, y.imag)
    return cv2.magnitude(real, apply(x.real, y.imag) + apply(x.imag, y.real))


def _gradient(grey: np.ndarray, smoothing: tuple[int, ...]) -> np.ndarray:
    along, across = np.array([-1.0, 0, 1]), np.array(smoothing) / sum(smoothing)
    return cv2.magnitude(
        cv2.sepFilter2D(grey, -1, along, across), cv2.sepFilter2D(grey, -1, across, along)
    )


def _roberts(grey: np.ndarray) -> np.ndarray:
    kernel = np.array([[1.0, 0], [0, -1]])
    return cv2.magnitude(*(cv2.filter2D(grey, -1, np.array(k)) for k in (kernel, kernel[::-1])))


# Each takes float32 grey from 0 to 255. A name's first word is its family.
FILTERS: dict[str, Filter] = {
    "raw": lambda grey: grey,
    **{
        f"gabor {degrees}° {wavelength} px {octaves} oct": partial(
            gabor, degrees=degrees, wavelength=wavelength, octaves=octaves
        )
        for wavelength in (3, 6, 12, 24)
        for degrees in (0, 45, 90, 135)
        for octaves in (1, 2)
    },
    "prewitt": partial(_gradient, smoothing=(1, 1, 1)),
    "sobel": partial(_gradient, smoothing=(1, 2, 1)),
    "scharr": partial(_gradient, smoothing=(3, 10, 3)),
    "roberts": _roberts,
    "canny": lambda grey: cv2.Canny(grey.astype(np.uint8), 100, 200).astype(np.float32),
    "gaussian": lambda grey: cv2.GaussianBlur(grey, (49, 49), 8),
    "median": lambda grey: cv2.medianBlur(grey.astype(np.uint8), 5).astype(np.float32),
}
FAMILIES = tuple(dict.fromkeys(name.split()[0] for name in FILTERS))
# What colour adds: the smoothed difference of red, and of blue, from the grey.
COLOURS = {"colour red": 0, "colour blue": 2}


def filter_names(families: Sequence[str]) -> list[str]:
    return [name for name in (*FILTERS, *COLOURS) if name.split()[0] in families]


def apply_filters(rgb: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return [
        FILTERS[name](grey)
        if name in FILTERS
        else cv2.GaussianBlur(rgb[..., COLOURS[name]] - grey, (19, 19), 3)
        for name in names
    ]
