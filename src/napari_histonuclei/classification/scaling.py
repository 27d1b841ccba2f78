"""Standardisation that lets some features count for less."""

from typing import Any, Self

import numpy as np
from sklearn.preprocessing import StandardScaler


class WeightedScaler(StandardScaler):
    """Gives each column a deviation in proportion to its weight, and each row a length of about 1."""

    def __init__(self, weights: np.ndarray | None = None) -> None:
        super().__init__()
        self.weights = weights

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        weights = np.ones(self.n_features_in_) if self.weights is None else self.weights
        # A column that barely varies in training must not be blown up when it does later.
        self.scale_: np.ndarray = np.maximum(self.scale_, 1e-3) * np.linalg.norm(weights) / weights
        return self
