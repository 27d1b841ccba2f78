"""Genetic feature selection, with the paper's operators and rates."""

import random
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
from deap import algorithms, base, tools
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_histonuclei.classification.evaluation import balanced_score
from napari_histonuclei.classification.splits import at_most, grouped_folds

SEARCHES = {"small": (10, 5), "large": (50, 20)}  # population, generations
CROSSOVER, MUTATION, TOURNAMENT = 0.5, 0.2, 3
FITNESS_PIXELS = 1600
_RANDOM = threading.Lock()  # DEAP draws on the one generator of the random module


class Fitness(base.Fitness):
    weights = (1.0,)


class Genome(list[bool]):
    """Which features are in."""

    def __init__(self, genes: list[bool]) -> None:
        super().__init__(genes)
        self.fitness = Fitness()


class GeneticSelector(SelectorMixin, BaseEstimator):
    """Keeps the subset with which a decision tree does best on held-out groups of pixels.

    `on_generation` gets the selector after each one, with `history_` and `support_` up to date.
    """

    def __init__(
        self,
        population: int = 10,
        generations: int = 5,
        random_state: int = 42,
        on_generation: Callable[[GeneticSelector], None] | None = None,
    ) -> None:
        self.population, self.generations = population, generations
        self.random_state, self.on_generation = random_state, on_generation

    def fit(self, X: Any, y: Any, groups: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_min_samples=2)
        rows = at_most(y, FITNESS_PIXELS // len(np.unique(y)), self.random_state)
        X, y = X[rows], y[rows]
        folds = [] if groups is None else grouped_folds(y, groups[rows], 2, self.random_state)
        folds = folds or [(np.arange(0, len(y), 2), np.arange(1, len(y), 2))]
        truth = np.concatenate([y[test] for _, test in folds])

        @cache
        def fitness(genes: tuple[bool, ...]) -> float:
            if not any(genes):
                return 0
            tree = DecisionTreeClassifier(
                max_depth=6, min_samples_leaf=10, class_weight="balanced", random_state=0
            )
            chosen = X[:, list(genes)]
            guesses = [tree.fit(chosen[a], y[a]).predict(chosen[b]) for a, b in folds]
            return balanced_score(truth, np.concatenate(guesses))

        with _RANDOM:
            state = random.getstate()
            try:
                random.seed(self.random_state)
                self._evolve(X.shape[1], fitness)
            finally:
                random.setstate(state)
        return self

    def _evolve(self, length: int, fitness: Callable[[tuple[bool, ...]], float]) -> None:
        toolbox = base.Toolbox()
        toolbox.register("mate", tools.cxUniform, indpb=0.5)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
        genomes = [
            Genome([random.random() < 0.5 for _ in range(length)])
            for _ in range(self.population - 1)
        ]
        genomes.append(Genome([True] * length))
        best = tools.HallOfFame(1)
        self.history_: list[tuple[float, float]] = []  # each generation's best so far, and its mean
        for _ in range(self.generations + 1):
            for genome in genomes:
                genome.fitness.values = (fitness(tuple(genome)),)
            best.update(genomes)
            mean = float(np.mean([genome.fitness.values[0] for genome in genomes]))
            self.history_.append((best[0].fitness.values[0], mean))
            self.support_ = np.array(best[0]) if any(best[0]) else np.ones(length, bool)
            if self.on_generation:
                self.on_generation(self)
            parents = tools.selTournament(genomes, len(genomes) - 1, TOURNAMENT)
            genomes = [
                toolbox.clone(best[0]),
                *algorithms.varAnd(parents, toolbox, CROSSOVER, MUTATION),
            ]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
