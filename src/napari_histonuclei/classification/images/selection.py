"""Neighbourhood component feature selection (Yang, Wang and Zuo 2012; Kurmi et al. Eqs. 5 to 10)."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_histonuclei.classification.predictor import softmax
from napari_histonuclei.classification.splits import at_most, grouped_folds
from napari_histonuclei.classification.threads import one_blas_thread

MOST_SAMPLES = 240  # the work grows with their square
PENALTIES = (0.25, 1, 4)  # times 1 / N


def objective(
    weights: np.ndarray,
    differences: np.ndarray,
    same: np.ndarray,
    allowed: np.ndarray,
    penalty: float,
) -> tuple[float, np.ndarray]:
    """Eq. 9 and its gradient, with σ = 1.

    `differences` is |x(i) - x(j)|, of shape (i, j, features). `same` marks the pairs of one class,
    and `allowed` those in which j may be i's neighbour.
    """
    picks = softmax(np.where(allowed, -differences @ weights**2, -1e9))
    right = (picks * same).sum(1, keepdims=True)
    pull = np.tensordot(picks * (right - same), differences, 2) / len(picks)
    return float(right.mean() - penalty * weights @ weights), 2 * weights * (pull - penalty)


class NeighbourhoodSelector(SelectorMixin, BaseEstimator):
    """Of the first `candidates` columns (by default all), keeps the `count` of most weight.

    The other columns pass through. Features should be standardised. With `groups`, a sample's
    neighbours come from other groups, so that an image is never judged by its own copy.
    """

    def __init__(
        self, count: int = 20, candidates: int | None = None, random_state: int = 0
    ) -> None:
        self.count, self.candidates, self.random_state = count, candidates, random_state

    def fit(self, X: Any, y: Any, groups: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        rows = at_most(y, max(2, MOST_SAMPLES // len(np.unique(y))), self.random_state)
        X, y, groups = X[rows, : self.candidates], y[rows], rows if groups is None else groups[rows]
        differences = np.abs(X[:, None] - X)
        same, allowed = y[:, None] == y, groups[:, None] != groups

        def learn(among: np.ndarray, penalty: float) -> np.ndarray:
            pairs = np.ix_(among, among)
            given = differences[pairs], same[pairs], allowed[pairs], penalty / len(among)

            def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
                value, gradient = objective(weights, *given)
                return -value, -gradient

            start = np.full(X.shape[1], 0.5)
            return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x

        def held_out_accuracy(penalty: float) -> float:
            total = 0.0
            for train, test in grouped_folds(y, groups, 3, self.random_state):
                pairs = np.ix_(test, train)
                total += objective(
                    learn(train, penalty), differences[pairs], same[pairs], allowed[pairs], 0
                )[0]
            return total

        with one_blas_thread():
            self.penalty_ = max(PENALTIES, key=held_out_accuracy)
            self.weights_ = learn(np.arange(len(y)), self.penalty_) ** 2
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        support = np.ones(self.n_features_in_, bool)
        support[np.argsort(-self.weights_, kind="stable")[self.count :]] = False
        return support
