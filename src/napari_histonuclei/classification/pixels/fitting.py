"""Fits each recipe to labelled pixels. All that is learned is learned here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_histonuclei.classification.evaluation import balanced_score
from napari_histonuclei.classification.export import export_pipeline
from napari_histonuclei.classification.learner import Learner
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.classification.splits import at_most, grouped_folds
from napari_histonuclei.core.progress import Progress, portion

_FOREST = {"n_estimators": 30, "min_samples_leaf": 5, "max_depth": 14}
OPTIONS: dict[str, dict[str, Any]] = {
    "linear": {"max_iter": 100},
    "mlp": {"hidden_layer_sizes": (64,), "alpha": 5.0, "max_iter": 6},
    "tree": {"max_depth": 8, "min_samples_leaf": 20},
    "forest": _FOREST,
    "extra-trees": _FOREST,
}
LINEAR_C = 2  # over the number of rows, so that the penalty weighs the same with few or many
COMPONENT_CHOICES = (2, 4, 8, 12, 16, 24)
type Search = dict[str, Any]  # fitness by generation, the features chosen, the variance explained


@dataclass(frozen=True, eq=False)
class Fitted:
    """`columns` are the features that the graph takes, as places among all."""

    graph: bytes
    columns: np.ndarray | slice
    search: Search = field(default_factory=dict)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return Predictor(self.graph).scores(features[:, self.columns])


def classifier_of(settings: PixelTraining) -> str:
    automatic = "linear" if settings.recipe == "default" else "tree"
    return automatic if settings.classifier == "auto" else settings.classifier


def fit_plainly(
    features: np.ndarray,
    y: np.ndarray,
    kind: str,
    seed: int,
    columns: Any = slice(None),
    emphasis: np.ndarray | int = 1,
) -> Fitted:
    """Standardise and learn. The rows' mix of classes is taken as it comes.

    `emphasis` spares some features the linear model's penalty.
    """
    scaler = StandardScaler().fit(features[:, columns])
    # A channel that is silent under a few strokes must not be blown up when it fires elsewhere.
    scaler.scale_ = np.maximum(scaler.scale_, 0.02) / (emphasis if kind == "linear" else 1)
    options = OPTIONS[kind] | ({"C": LINEAR_C / len(y)} if kind == "linear" else {})
    learner = Learner(kind, options, 0, seed).fit(scaler.transform(features[:, columns]), y)
    return Fitted(export_pipeline(make_pipeline(scaler, learner)), columns)


def fit_ga_pca(
    features: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    names: list[str],
    settings: PixelTraining,
    kinds: list[str],
    progress: Progress,
    on_search: Callable[[Search], None] | None = None,
    tuned: bool = True,
) -> list[Fitted]:
    """Select, reduce, and fit each kind of classifier. A decision tree is tuned."""
    from napari_histonuclei.classification.pixels.genetic import SEARCHES, GeneticSelector
    from napari_histonuclei.classification.tuning import tune

    population, generations = SEARCHES[settings.search]
    search: Search = {}

    def report(selector: GeneticSelector) -> None:
        search["fitness"] = list(selector.history_)
        search["features"] = np.array(names)[selector.support_].tolist()
        progress(0.7 * len(selector.history_) / (generations + 1))
        if on_search:
            on_search(dict(search))

    columns = (
        GeneticSelector(population, generations, settings.seed, report)
        .fit(features, y, groups)
        .get_support(True)
    )
    scaler = StandardScaler().fit(features[:, columns])
    scaled = scaler.transform(features[:, columns])
    count = settings.components or _best_components(scaled, y, groups)
    pca = PCA(min(count, *scaled.shape), random_state=settings.seed).fit(scaled)
    search["explained_variance"] = np.nan_to_num(pca.explained_variance_ratio_).tolist()
    if on_search:
        on_search(dict(search))
    reduced, fitted = pca.transform(scaled), []
    for kind in kinds:
        learner = Learner(kind, OPTIONS[kind], 0, settings.seed)
        if tuned and kind == "tree":
            learner = tune(
                learner,
                reduced,
                y,
                groups,
                portion(progress, 0.7, 1),
                trials=12,
                subsets=1,
                per_class=800,
            )
        fitted.append(
            Fitted(
                export_pipeline(make_pipeline(scaler, pca, learner.fit(reduced, y))),
                columns,
                search,
            )
        )
    return fitted


def _best_components(scaled: np.ndarray, y: np.ndarray, groups: np.ndarray) -> int:
    rows = at_most(y, 1500)
    folds = [(rows[a], rows[b]) for a, b in grouped_folds(y[rows], groups[rows], 3)]

    def held_out_score(count: int) -> float:
        pipeline = make_pipeline(PCA(count, random_state=0), Learner("tree", OPTIONS["tree"]))
        return sum(
            balanced_score(y[b], pipeline.fit(scaled[a], y[a]).predict(scaled[b])) for a, b in folds
        )

    limit = min(scaled.shape[1], *(len(train) for train, _ in folds), len(y)) if folds else 0
    return max((n for n in COMPONENT_CHOICES if n <= limit), key=held_out_score, default=12)
