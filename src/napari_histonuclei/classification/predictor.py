"""Runs a classifier's ONNX graph, which gives the same answers under any release of scikit-learn."""

import numpy as np

from napari_histonuclei.network.runner import start_session

VALUES = 400_000  # at a time, which stays in the processor's cache and bounds an SVM's kernel


class Predictor:
    def __init__(self, graph: bytes) -> None:
        self._session = start_session(graph)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """From (samples, features) to (samples, classes)."""
        parts = np.array_split(features, features.size // VALUES + 1)
        inputs = ({"features": np.ascontiguousarray(part, np.float32)} for part in parts)
        return np.concatenate([self._session.run(None, given)[0] for given in inputs])


def softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis. With few classes, numpy is far quicker with that axis first."""
    first = np.ascontiguousarray(np.moveaxis(scores, -1, 0))
    odds = np.exp(first - first.max(0))
    return np.moveaxis(odds / odds.sum(0), 0, -1)
