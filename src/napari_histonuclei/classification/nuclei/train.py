"""Trains a classifier of nuclei, and scores it on images or blocks that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_histonuclei.classification.evaluation import cross_validate, feature_weights
from napari_histonuclei.classification.export import export_pipeline
from napari_histonuclei.classification.learner import Learner
from napari_histonuclei.classification.model import Description, Model, Trained, score_of, unscored
from napari_histonuclei.classification.nuclei.features import ACTIVATION_NAMES
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.settings import NucleusTraining
from napari_histonuclei.classification.spelling import first_spellings
from napari_histonuclei.classification.splits import at_most, group_images, split_points
from napari_histonuclei.classification.tuning import tune
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.measurement.neighbourhood import RADIUS_UM
from napari_histonuclei.network.runner import shipped_network

PER_CLASS = {"mlp": 5000, "svm": 1000, "forest": 2000}
LIVE_PER_CLASS = 250


@dataclass(frozen=True, eq=False)
class LabelledNuclei:
    """The nuclei of one image that have a class. `features` are measurements, then activations."""

    title: str
    identity: str
    ids: np.ndarray
    points: np.ndarray
    features: np.ndarray
    classes: list[str]


def make_learner(settings: NucleusTraining, samples: int) -> Learner:
    few = samples < 400
    options: dict[str, dict[str, Any]] = {
        # Gradient descent would leave much of its random start in the answers.
        "mlp": {
            "hidden_layer_sizes": (16,),
            "activation": "tanh",
            "solver": "lbfgs",
            "alpha": 4.0,
            "alpha_per_row": 0.1,
            "max_iter": 40,
        },
        "svm": {"kernel": "rbf", "C": 3.0},
        "forest": {
            "n_estimators": 40 if few else 100,
            "min_samples_leaf": 1 if few else 3,
            "n_jobs": 1 if few else -1,
        },
    }
    # A few clicks say nothing of how common each class is; thousands of labels do.
    return Learner(
        settings.classifier, options[settings.classifier], 1.0 if few else 0.6, settings.seed
    )


def train_on_nuclei(
    sets: Sequence[LabelledNuclei],
    columns: Sequence[str],
    scale: PixelSize,
    settings: NucleusTraining,
    scored: bool = True,
    progress: Progress = silent,
) -> Trained:
    """Unscored training also takes fewer nuclei, so that it can follow each click."""
    names = [name for s in sets for name in s.classes]
    spellings = first_spellings(names)
    classes, y = np.unique([spellings[name] for name in names], return_inverse=True)
    if len(classes) < 2:
        raise HistonucleiError("Training needs labelled nuclei of at least two classes.")
    features, points = (
        np.concatenate([getattr(s, part) for s in sets]) for part in ("features", "points")
    )
    images = np.repeat(np.arange(len(sets)), [len(s.ids) for s in sets])
    ids = np.concatenate([s.ids for s in sets])
    firsts, patients = group_images([s.identity for s in sets], [s.title for s in sets])
    # A nucleus counts once, however many open copies of its image have it labelled alike.
    once = np.unique(np.column_stack([firsts[images], points, y]), True, axis=0)[1]
    y, features, points, images, ids = (
        v[np.sort(once)] for v in (y, features, points, images, ids)
    )
    split = (
        split_points(y, patients[images], firsts[images], points, RADIUS_UM / scale.um)
        if scored
        else None
    )

    def fit(rows: np.ndarray, step: Progress) -> bytes:
        rows = rows[at_most(y[rows], PER_CLASS[settings.classifier] if scored else LIVE_PER_CLASS)]
        scaler, learner = StandardScaler().fit(features[rows]), make_learner(settings, len(rows))
        # A channel that is silent in a few examples must not be blown up when it fires elsewhere.
        scaler.scale_[len(columns) :] = np.maximum(scaler.scale_[len(columns) :], 0.05)
        scaled = scaler.transform(features[rows])
        if settings.tune and split:
            learner = tune(learner, scaled, y[rows], split.groups[rows], step)
        return export_pipeline(make_pipeline(scaler, learner.fit(scaled, y[rows])))

    report, temperature = (
        unscored(classes.tolist(), split.description if split else "not asked for."),
        1.0,
    )
    if split and split.folds:
        held_out = cross_validate(
            lambda train, test, step: Predictor(fit(train, step)).scores(features[test]),
            split.folds,
            y,
            split.groups,
            portion(progress, 0, 0.8),
        )
        report, temperature = (
            held_out.figures(classes.tolist(), split.description),
            held_out.temperature(),
        )
        report["misclassified"] = held_out.mistakes(
            classes.tolist(),
            lambda row: {
                "image": sets[int(images[row])].title,
                "label": int(ids[row]),
                "x": points[row, 1],
                "y": points[row, 0],
            },
        )
    graph = fit(np.arange(len(y)), portion(progress, 0.8, 1))
    if scored:
        report["feature_weights"] = feature_weights(
            Predictor(graph).scores, features, [*columns, *ACTIVATION_NAMES]
        )
    about = Description(
        kind="nuclei",
        recipe="default",
        classifier=settings.classifier,
        classes=classes.tolist(),
        temperature=temperature,
        scale_um=scale.um,
        scale_is_estimate=scale.source == "estimate",
        columns=tuple(columns),
        score=score_of(report),
    )
    return Trained(Model(about, graph, shipped_network().model), report)
