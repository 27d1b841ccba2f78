"""A bag of visual words, from RootSIFT descriptors (Kurmi et al. 3.1)."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_histonuclei.core.errors import HistonucleiError

WORDS = 150
KEY_POINTS = 400  # of each image, the strongest
CODEBOOK_SAMPLES = 20_000


def describe(grey: np.ndarray) -> np.ndarray:
    """SIFT descriptors, (key points, 128), in 8 bits."""
    descriptors = cv2.SIFT.create(KEY_POINTS, contrastThreshold=0.02).detectAndCompute(grey, None)[
        1
    ]
    return np.zeros((0, 128), np.uint8) if descriptors is None else descriptors.astype(np.uint8)


def learn_codebook(described: Sequence[np.ndarray], seed: int) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans

    pool = np.concatenate(described)
    if len(pool) < WORDS:
        raise HistonucleiError(f"The images show too little detail to learn {WORDS} visual words.")
    sample = _root(pool[np.random.default_rng(seed).permutation(len(pool))[:CODEBOOK_SAMPLES]])
    return MiniBatchKMeans(WORDS, max_iter=10, random_state=seed).fit(sample).cluster_centers_


def count_words(descriptors: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """The square root of each word's share."""
    nearest = ((codebook**2).sum(1) - 2 * _root(descriptors) @ codebook.T).argmin(1)
    return np.sqrt(np.bincount(nearest, minlength=len(codebook)) / max(len(nearest), 1))


def _root(descriptors: np.ndarray) -> np.ndarray:
    return np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1), dtype=np.float32)
