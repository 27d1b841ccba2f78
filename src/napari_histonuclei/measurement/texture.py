"""The grey levels of each nucleus: their distribution, co-occurrence and chromatin."""

import cv2
import numpy as np

from napari_histonuclei.measurement.pixels import NucleusPixels, ratio

LEVELS = 16  # of the co-occurrence matrix


def measure_texture(
    pixels: NucleusPixels, grey: np.ndarray, chromatin_threshold: int
) -> dict[str, np.ndarray]:
    values = grey.take(pixels.index)
    rows = pixels.owner << 8
    histogram = np.bincount(rows + values, minlength=256 * len(pixels.ids)).reshape(-1, 256)
    return {
        **_distribution(histogram / pixels.areas[:, None]),
        **_co_occurrence(pixels, grey, rows + (values & 0xF0)),
        **_chromatin(pixels, histogram, values, chromatin_threshold, grey.shape),
    }


def _distribution(shares: np.ndarray) -> dict[str, np.ndarray]:
    mean = np.einsum("ij,j->i", shares, np.arange(256.0))
    offsets = np.arange(256) - mean[:, None]
    squares = shares * offsets * offsets
    variance = squares.sum(1)
    logs = np.log2(shares, where=shares > 0, out=np.zeros_like(shares))
    return {
        "grey_mean": mean,
        "grey_std": np.sqrt(variance),
        "grey_skewness": ratio(np.einsum("ij,ij->i", squares, offsets), variance**1.5),
        "grey_kurtosis": ratio(np.einsum("ij,ij,ij->i", squares, offsets, offsets), variance**2, 3)
        - 3,
        "grey_entropy_bits": np.abs(np.einsum("ij,ij->i", shares, logs)),
    }


def _co_occurrence(
    pixels: NucleusPixels, grey: np.ndarray, keys: np.ndarray
) -> dict[str, np.ndarray]:
    """From the symmetric matrix of side-by-side pixels that both lie in the nucleus."""
    size = LEVELS**2 * len(pixels.ids)
    counts = np.zeros(size)
    for step, inside in ((1, pixels.continues_right), (pixels.width, pixels.continues_down)):
        counts += np.bincount(keys + (grey.ravel()[step:].take(pixels.index) >> 4), inside, size)
    matrix = counts.reshape(-1, LEVELS, LEVELS)
    matrix = matrix + matrix.swapaxes(1, 2)
    matrix[~matrix.any((1, 2)), 0, 0] = 1  # a lone pixel is as even as a flat patch
    matrix /= matrix.sum((1, 2), keepdims=True)
    i, j = np.indices((LEVELS, LEVELS), float)
    mean, square, product, contrast, homogeneity = (
        np.einsum("nij,ij->n", matrix, weights)
        for weights in (i, i * i, i * j, (i - j) ** 2, 1 / (1 + (i - j) ** 2))
    )
    return {
        "texture_contrast": contrast,
        "texture_correlation": ratio(product - mean**2, square - mean**2, 1),
        "texture_energy": np.sqrt(np.einsum("nij,nij->n", matrix, matrix)),
        "texture_homogeneity": homogeneity,
    }


def _chromatin(
    pixels: NucleusPixels,
    histogram: np.ndarray,
    values: np.ndarray,
    threshold: int,
    shape: tuple[int, ...],
) -> dict[str, np.ndarray]:
    brightness = histogram * np.arange(256)
    dark_area, dark_sum = (
        histogram[:, : threshold + 1].sum(1),
        brightness[:, : threshold + 1].sum(1),
    )
    bright_area, bright_sum = pixels.areas - dark_area, brightness.sum(1) - dark_sum
    dark = values <= threshold
    rim_owner = pixels.owner[pixels.on_rim]

    # Leaving the rim out keeps the clumps of touching nuclei apart.
    inner = dark & ~pixels.on_rim
    places = pixels.index[inner]
    mask = np.zeros(shape, np.uint8)
    mask.ravel()[places] = 1
    count, clumps = cv2.connectedComponents(mask, connectivity=4)
    clump_owner = np.zeros(count, np.intp)
    clump_owner[clumps.take(places)] = pixels.owner[inner]
    return {
        "heterochromatin_area_px2": dark_area,
        "euchromatin_area_px2": bright_area,
        "heterochromatin_share": dark_area / pixels.areas,
        "heterochromatin_grey_mean": ratio(dark_sum, dark_area, threshold),
        "euchromatin_grey_mean": ratio(bright_sum, bright_area, threshold),
        "heterochromatin_clumps": pixels.total(clump_owner[1:]),
        "heterochromatin_rim_share": pixels.total(rim_owner, dark[pixels.on_rim])
        / pixels.total(rim_owner),
    }
