"""Bayesian tuning, repeated on subsets and averaged (Kurmi et al. 4.3)."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.base import clone

from napari_histonuclei.classification.evaluation import balanced_score
from napari_histonuclei.classification.learner import Learner
from napari_histonuclei.classification.splits import at_most, grouped_folds
from napari_histonuclei.core.progress import Progress, silent, tracked

_TREES = {
    "max_depth": IntDistribution(3, 24, log=True),
    "min_samples_leaf": IntDistribution(1, 100, log=True),
    "criterion": CategoricalDistribution(("gini", "entropy")),
}
SPACES: dict[str, dict[str, Any]] = {
    "svm": {
        "C": FloatDistribution(1e-3, 100, log=True),
        "gamma": FloatDistribution(1e-5, 1, log=True),
        "kernel": CategoricalDistribution(("rbf", "linear")),
    },
    "mlp": {
        "hidden_layer_sizes": CategoricalDistribution(("6-10-8", "16", "64", "64-32")),
        "activation": CategoricalDistribution(("logistic", "tanh", "relu")),
        "solver": CategoricalDistribution(("sgd", "adam")),
        "learning_rate_init": FloatDistribution(3e-4, 0.15, log=True),
    },
    "lbfgs": {  # an MLP that is fitted to convergence has no rate to tune
        "hidden_layer_sizes": CategoricalDistribution(("16", "32", "16-16")),
        "activation": CategoricalDistribution(("tanh", "relu")),
        "alpha_per_row": FloatDistribution(0.003, 0.5, log=True),
    },
    "linear": {"C": FloatDistribution(1e-4, 10, log=True)},
    "tree": _TREES,
    "forest": _TREES,
    "extra-trees": _TREES,
}


def tune(
    learner: Learner,
    features: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    progress: Progress = silent,
    trials: int = 40,
    subsets: int = 3,
    per_class: int = 150,
) -> Learner:
    """A copy of the learner with the best options, judged on held-out groups of each subset."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    winners = []
    steps = tracked(range(subsets * trials), progress)
    for subset in range(subsets):
        seed = learner.random_state + subset
        rows = at_most(y, per_class, seed)
        folds = [(rows[a], rows[b]) for a, b in grouped_folds(y[rows], groups[rows], 3, seed)]
        if not folds:
            continue
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)
        )
        truth = np.concatenate([y[test] for _, test in folds])
        for _ in range(trials):
            next(steps)
            trial = study.ask(
                SPACES.get((learner.options or {}).get("solver", ""), SPACES[learner.kind])
            )
            candidate = _with_options(learner, trial.params)
            try:
                guesses = [candidate.fit(features[a], y[a]).predict(features[b]) for a, b in folds]
            except ValueError:  # too high a learning rate makes the weights overflow
                study.tell(trial, 0)
            else:
                study.tell(trial, balanced_score(truth, np.concatenate(guesses)))
        winners.append(study.best_params)
    return _with_options(learner, average_options(winners)) if winners else learner


def average_options(winners: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A vote on each category; then the geometric mean of each number among those who won most."""
    categories = [name for name, value in winners[0].items() if isinstance(value, str)]
    average = {name: Counter(w[name] for w in winners).most_common(1)[0][0] for name in categories}
    # A good C for one kernel says nothing about the other.
    agreement = [sum(w[name] == average[name] for name in categories) for w in winners]
    agreeing = [w for w, count in zip(winners, agreement, strict=True) if count == max(agreement)]
    for name in winners[0].keys() - average.keys():
        mean = float(np.exp(np.mean([np.log(w[name]) for w in agreeing])))
        average[name] = round(mean) if isinstance(winners[0][name], int) else mean
    return average


def _with_options(learner: Learner, options: dict[str, Any]) -> Learner:
    if "hidden_layer_sizes" in options:
        sizes = tuple(map(int, options["hidden_layer_sizes"].split("-")))
        options = options | {"hidden_layer_sizes": sizes}
    return clone(learner).set_params(options=(learner.options or {}) | options)
