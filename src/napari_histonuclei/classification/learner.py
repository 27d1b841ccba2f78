"""The classifiers, behind one scikit-learn estimator."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_histonuclei.classification.export import export_learner
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.threads import one_blas_thread

MAKERS: dict[str, Callable[..., Any]] = {
    "svm": SVC,
    "mlp": MLPClassifier,
    "linear": LogisticRegression,
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "extra-trees": ExtraTreesClassifier,
}


class Learner(ClassifierMixin, BaseEstimator):
    """One of MAKERS, given `options`. It predicts through the ONNX graph that a model file stores.

    `balance` runs from 0, which leaves the classes' shares as they are, to 1, which evens them.
    """

    def __init__(
        self,
        kind: str = "svm",
        options: dict[str, Any] | None = None,
        balance: float = 1.0,
        random_state: int = 0,
    ) -> None:
        self.kind, self.options, self.balance, self.random_state = (
            kind,
            options,
            balance,
            random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64])
        check_classification_targets(y)
        self.classes_, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        weights = (counts ** -float(self.balance))[y]
        # One SVM for each class against the rest gives a score for each, as the other kinds do.
        several = self.kind == "svm" and len(counts) > 2
        options = dict(self.options or {})
        if "batch_size" in options:
            options["batch_size"] = min(options["batch_size"], len(y))
        if "alpha_per_row" in options:  # a penalty that weighs the same with few rows or many
            options["alpha"] += options.pop("alpha_per_row") * len(y)
        # A logistic regression's C only scales the weights, and scikit-learn 1.10 deprecates it.
        weights *= (options.pop("C", 1) if self.kind == "linear" else 1) / weights.mean()
        with (
            one_blas_thread(),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            self.estimators_ = [
                MAKERS[self.kind](**options, random_state=self.random_state).fit(
                    X, target, sample_weight=weights
                )
                for target in ([y == n for n in range(len(counts))] if several else [y])
            ]
        self.graph_ = export_learner(self.estimators_, X)
        return self

    def class_scores(self, X: Any) -> np.ndarray:
        """A column for each class. Their softmax, once tempered, is the probability."""
        check_is_fitted(self)
        return Predictor(self.graph_).scores(validate_data(self, X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        best = self.class_scores(X).argmax(1)
        return self.classes_[best]
