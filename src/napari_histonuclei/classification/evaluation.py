"""Scores from held-out predictions, and the calibration that they allow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.metrics import roc_auc_score, roc_curve

from napari_histonuclei.classification.predictor import softmax
from napari_histonuclei.classification.splits import Fold
from napari_histonuclei.core.progress import Progress, portion

BOOTSTRAPS = 1000
LISTED_MISTAKES = 200


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The class scores that each of `rows` got from a model that never saw its group."""

    rows: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    scores: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        return self.scores.argmax(1)

    def temperature(self) -> float:
        """The divisor of the scores that makes them honest probabilities, for classes equally likely.

        Targets are softened as Platt's are, so a few flawless cases do not claim certainty.
        """
        classes = self.scores.shape[1]
        counts = np.bincount(self.truth, minlength=classes)[self.truth, None]
        targets = (np.eye(classes)[self.truth] * counts + 1) / (counts + classes) / counts

        def loss(log_temperature: float) -> float:
            probabilities = softmax(self.scores / np.exp(log_temperature))
            return float(-(targets * np.log(probabilities + 1e-12)).sum())

        return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))

    def confusion(self) -> np.ndarray:
        classes = self.scores.shape[1]
        return np.bincount(self.truth * classes + self.predicted, minlength=classes**2).reshape(
            classes, -1
        )

    def mistakes(
        self, classes: Sequence[str], describe: Callable[[int], dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """The wrong predictions, the most confident first. `describe` says which case a row is."""
        odds, predicted = softmax(self.scores / self.temperature()).max(1), self.predicted
        wrong = np.flatnonzero(predicted != self.truth)
        return [
            describe(self.rows[n])
            | {
                "class": classes[self.truth[n]],
                "predicted": classes[predicted[n]],
                "probability": float(odds[n]),
            }
            for n in wrong[np.argsort(-odds[wrong], kind="stable")[:LISTED_MISTAKES]]
        ]

    def figures(self, classes: Sequence[str], split: str) -> dict[str, Any]:
        """The interval is 95%, from resampling whole groups."""
        names, group = np.unique(self.groups, return_inverse=True)
        tables = np.zeros((len(names), len(classes), len(classes)), int)
        np.add.at(tables, (group, self.truth, self.predicted), 1)
        confusion = tables.sum(0)
        draws = np.random.default_rng(0).multinomial(
            len(names), np.ones(len(names)) / len(names), BOOTSTRAPS
        )
        resampled = np.tensordot(draws, tables, 1)
        whole = resampled[(resampled.sum(2) > 0).all(1)]
        interval = (
            np.percentile(balanced_accuracy(whole), [2.5, 97.5])
            if len(whole)
            else np.array([0, 1.0])
        )
        if (
            np.trace(confusion) == confusion.sum()
        ):  # resampling flawless groups shows no doubt at all
            interval[0] = 0.025 ** (1 / len(names))  # Clopper and Pearson's bound
        f1 = f1_scores(confusion)
        probabilities = softmax(self.scores / self.temperature())
        curves = {
            name: _roc(self.truth == number, probabilities[:, number])
            for number, name in enumerate(classes)
            if 0 < confusion[number].sum() < confusion.sum()
        }
        return {
            "split": split,
            "classes": list(classes),
            "samples": int(confusion.sum()),
            **headline(confusion),
            "balanced_accuracy_interval": interval.tolist(),
            "largest_class_accuracy": float(confusion.sum(1).max() / confusion.sum()),
            "f1": dict(zip(classes, f1.tolist(), strict=True)),
            "confusion": confusion.tolist(),
            "auc": float(np.mean([curve["auc"] for curve in curves.values()])),
            "roc": curves,
        }


def cross_validate(
    fit_and_score: Callable[[np.ndarray, np.ndarray, Progress], np.ndarray],
    folds: Sequence[Fold],
    y: np.ndarray,
    groups: np.ndarray,
    progress: Progress,
) -> HeldOut:
    """`fit_and_score` learns all that it needs from its first rows, and scores its second."""
    scores = []
    for number, (train, test) in enumerate(folds):
        step = portion(progress, number / len(folds), (number + 1) / len(folds))
        step(0)
        scores.append(fit_and_score(train, test, step))
    rows = np.concatenate([test for _, test in folds])
    return HeldOut(rows, y[rows], groups[rows], np.concatenate(scores))


def headline(confusion: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": float(np.trace(confusion) / confusion.sum()),
        "balanced_accuracy": float(balanced_accuracy(confusion)),
        "macro_f1": float(f1_scores(confusion).mean()),
    }


def balanced_accuracy(confusion: np.ndarray) -> np.ndarray:
    """Of one matrix or a stack, with true classes in rows. Classes that never occur are left out."""
    totals = confusion.sum(-1)
    recall = np.diagonal(confusion, axis1=-2, axis2=-1) / np.maximum(totals, 1)
    return recall.sum(-1) / (totals > 0).sum(-1)


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    return 2 * np.diag(confusion) / np.maximum(confusion.sum(0) + confusion.sum(1), 1)


def balanced_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean([np.mean(predicted[truth == name] == name) for name in np.unique(truth)]))


def _roc(is_class: np.ndarray, probability: np.ndarray) -> dict[str, Any]:
    false, true, _ = roc_curve(is_class, probability)
    kept = np.unique(np.linspace(0, len(false) - 1, 200).astype(int))
    return {
        "auc": float(roc_auc_score(is_class, probability)),
        "false_positive_rate": false[kept].round(4).tolist(),
        "true_positive_rate": true[kept].round(4).tolist(),
    }


def feature_weights(
    class_scores: Callable[[np.ndarray], np.ndarray], features: np.ndarray, names: Sequence[str]
) -> dict[str, float]:
    """Each feature's share of how far the scores move when it is shuffled, the heaviest first.

    Columns that share a name are shuffled together. It describes the model, and is not a score.
    """
    rng = np.random.default_rng(0)
    features = features[rng.permutation(len(features))[:500]]
    usual, moves = class_scores(features), {}
    for name in dict.fromkeys(names):
        shuffled = np.where(np.array(names) == name, np.roll(features, 1, axis=0), features)
        moves[name] = float(np.abs(class_scores(shuffled) - usual).mean())
    total = sum(moves.values()) or 1
    return {
        name: moves[name] / total for name in sorted(moves, key=moves.__getitem__, reverse=True)
    }
