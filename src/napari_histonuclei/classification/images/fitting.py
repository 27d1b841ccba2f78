"""Fits a recipe to the features of some images. All that is learned is learned here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_histonuclei.classification.cache import Arrays
from napari_histonuclei.classification.export import export_pipeline
from napari_histonuclei.classification.images.features import PAPER_COLUMNS, WEIGHTS, feature_row
from napari_histonuclei.classification.images.selection import NeighbourhoodSelector
from napari_histonuclei.classification.images.visual_words import learn_codebook
from napari_histonuclei.classification.learner import Learner
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.scaling import WeightedScaler
from napari_histonuclei.classification.settings import ImageTraining
from napari_histonuclei.classification.tuning import tune
from napari_histonuclei.core.progress import Progress

OPTIONS = {
    ("default", "svm"): {"kernel": "linear", "C": 1.0},
    ("default", "mlp"): {
        "hidden_layer_sizes": (32,),
        "solver": "lbfgs",
        "alpha": 0.5,
        "max_iter": 100,
    },
    ("paper", "svm"): {"kernel": "rbf", "C": 1.0, "gamma": "scale"},
    ("paper", "mlp"): {
        "hidden_layer_sizes": (6, 10, 8),
        "activation": "logistic",
        "solver": "sgd",
        "learning_rate_init": 0.12,
        "momentum": 0.0,
        "batch_size": 5,
        "max_iter": 1000,
        "tol": 1e-3,
        "n_iter_no_change": 25,
    },
}


@dataclass(frozen=True, eq=False)
class Fitted:
    pipeline: Pipeline
    codebook: np.ndarray | None

    @property
    def graph(self) -> bytes:
        return export_pipeline(self.pipeline)

    def rows(self, views: Sequence[Arrays]) -> np.ndarray:
        return np.array([feature_row(view, self.codebook) for view in views])

    def scores(self, views: Sequence[Arrays]) -> np.ndarray:
        return Predictor(self.graph).scores(self.rows(views))


def make_learner(settings: ImageTraining) -> Learner:
    options = OPTIONS[settings.recipe, settings.classifier]
    return Learner(settings.classifier, options, float(settings.balance), settings.seed)


def fit_recipe(
    views: Sequence[Arrays],
    y: np.ndarray,
    groups: np.ndarray,
    settings: ImageTraining,
    progress: Progress,
) -> Fitted:
    is_paper = settings.recipe == "paper"
    codebook = (
        learn_codebook([view["descriptors"] for view in views], settings.seed) if is_paper else None
    )
    features = np.array([feature_row(view, codebook) for view in views])
    weights = (
        None if is_paper else np.array([WEIGHTS[name.split()[0]] for name in views[0]["names"]])
    )
    steps = [(StandardScaler() if is_paper else WeightedScaler(weights)).fit(features)]
    features = steps[0].transform(features)
    progress(0.2)
    if is_paper:
        steps.append(
            NeighbourhoodSelector(20, PAPER_COLUMNS, settings.seed).fit(features, y, groups)
        )
        features = steps[1].transform(features)
    learner = make_learner(settings)
    if settings.tune:
        learner = tune(learner, features, y, groups, progress)
    return Fitted(make_pipeline(*steps, learner.fit(features, y)), codebook)
