"""Ranks nuclei by how likely their outlines are to be wrong."""

from collections.abc import Mapping

import numpy as np

from napari_histonuclei.correction.work import State


def doubt(columns: Mapping[str, np.ndarray], state: State) -> np.ndarray:
    """Higher for nuclei that are faint, dented as fused ones are, or unlike their neighbours in size.

    Those that the user corrected get 0.
    """
    known = (state.confidence.get(label, 0.9) for label in columns["label"].tolist())
    confidence = np.fromiter(known, float)
    odd_size = np.abs(np.log(columns["area_px2"] / columns["neighbourhood_area_px2"]))
    score = (1 - confidence) + 1.5 * (1 - columns["solidity"]) + 0.05 * odd_size + 1e-6
    return np.where(np.isin(columns["label"], list(state.corrected)), 0, score)
