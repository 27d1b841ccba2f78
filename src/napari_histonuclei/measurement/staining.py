"""The amount of each stain in the nucleus, and in a ring of cytoplasm around it."""

import cv2
import numpy as np

from napari_histonuclei.measurement.pixels import NucleusPixels
from napari_histonuclei.stains.separation import STAIN_NAMES, optical_density, separate


def cytoplasm_rings(labels: np.ndarray, width: float) -> np.ndarray:
    """Give each background pixel within `width` of a nucleus the id of the nearest."""
    background = labels == 0
    distance, nearest = cv2.distanceTransformWithLabels(
        background.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest *= background & (distance <= width)
    return np.concatenate([np.zeros(1, labels.dtype), labels[~background]]).take(nearest)


def measure_staining(
    nuclei: NucleusPixels, rings: NucleusPixels, rgb: np.ndarray
) -> dict[str, np.ndarray]:
    """A nucleus hemmed in on every side has no ring, and lends the ring its own values."""
    amounts = cv2.split(separate(optical_density(rgb)))
    has_ring = np.searchsorted(nuclei.ids, rings.ids)
    in_nucleus, in_ring = {}, {}
    for stain, amount in zip(STAIN_NAMES, amounts, strict=True):
        around = _statistics(rings, amount)
        for name, values in _statistics(nuclei, amount).items():
            in_nucleus[f"{stain}_{name}_od"] = values
            in_ring[f"cytoplasm_{stain}_{name}_od"] = merged = values.copy()
            merged[has_ring] = around[name]
    cell_area = nuclei.areas.copy()
    cell_area[has_ring] += rings.areas
    return {
        **in_nucleus,
        **in_ring,
        "cell_area_px2": cell_area,
        "nucleus_to_cell_ratio": nuclei.areas / cell_area,
    }


def _statistics(pixels: NucleusPixels, amount: np.ndarray) -> dict[str, np.ndarray]:
    values = amount.take(pixels.index)
    precise = values.astype(np.float64)
    mean = pixels.reduce(np.add, precise) / pixels.areas
    variance = pixels.reduce(np.add, np.square(precise, out=precise)) / pixels.areas - mean**2
    return {
        "mean": mean,
        "std": np.sqrt(np.maximum(variance, 0)),
        "min": pixels.reduce(np.minimum, values),
        "max": pixels.reduce(np.maximum, values),
    }
