"""Trains a classifier of pixels, and scores it on images or blocks that it has not seen."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_histonuclei.classification.evaluation import (
    HeldOut,
    cross_validate,
    feature_weights,
    headline,
)
from napari_histonuclei.classification.model import Description, Model, Trained, score_of, unscored
from napari_histonuclei.classification.pixels.features import (
    EncoderFeatures,
    PixelFeatures,
    features_for,
)
from napari_histonuclei.classification.pixels.fitting import (
    Fitted,
    Search,
    classifier_of,
    fit_ga_pca,
    fit_plainly,
)
from napari_histonuclei.classification.pixels.likeness import SIDE, likeness
from napari_histonuclei.classification.pixels.nucleus_maps import DISCS
from napari_histonuclei.classification.pixels.predict import classify_pixels
from napari_histonuclei.classification.pixels.samples import (
    LabelledImage,
    Samples,
    class_areas,
    draw_samples,
)
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.classification.splits import Split, group_images, split_points
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import shipped_network

GAP = 32  # pixels between training and held-out ones in one image
# How far a mask's class shares count: 0 favours rare classes, and 1 misses them.
PRIORS = {"default": 0.5, "ga-pca-dt": 0.35}
ROWS, LIVE_ROWS = 10_000, 900
TREES = ("tree", "forest", "extra-trees")


@dataclass(frozen=True, eq=False)
class Training:
    settings: PixelTraining
    features: PixelFeatures
    samples: Samples
    classes: dict[str, int]
    areas: np.ndarray  # the labelled pixels of each class that was named, present or not
    quotas: np.ndarray  # the training rows that each class should get
    split: Split

    def choose(self, rows: np.ndarray) -> np.ndarray:
        """Training rows in the quotas' proportions; a class with too few has them repeated."""
        rng = np.random.default_rng(self.settings.seed)
        own = [rng.permutation(rows[self.samples.y[rows] == n]) for n in range(len(self.quotas))]
        share = min(1, max(len(mine) / quota for mine, quota in zip(own, self.quotas, strict=True)))
        return np.concatenate(
            [
                np.resize(mine, max(1, round(share * q)))
                for mine, q in zip(own, self.quotas, strict=True)
            ]
        )

    def fit(
        self,
        rows: np.ndarray,
        compare: bool,
        progress: Progress,
        on_search: Callable[[Search], None] | None = None,
    ) -> dict[str, Fitted]:
        """By title, the wanted classifier first."""
        settings, rows, wanted = self.settings, self.choose(rows), classifier_of(self.settings)
        features, y = self.samples.features[rows], self.samples.y[rows]
        kinds = list(dict.fromkeys([wanted, *(TREES if compare else ())]))
        if isinstance(self.features, EncoderFeatures):
            emphasis = self.features.emphasis
            return {k: fit_plainly(features, y, k, settings.seed, emphasis=emphasis) for k in kinds}
        names = list(self.features.names)
        selected = fit_ga_pca(
            features, y, self.split.groups[rows], names, settings, kinds, progress, on_search
        )
        fitted = {
            f"{kind}, after GA and PCA": result
            for kind, result in zip(kinds, selected, strict=True)
        }
        if compare:
            fitted |= {
                f"{kind}, all filters": fit_plainly(features, y, kind, settings.seed)
                for kind in TREES
            }
            for family in dict.fromkeys(name.split()[0] for name in names):
                columns = np.flatnonzero([name.split()[0] in ("raw", family) for name in names])
                title = "tree, raw alone" if family == "raw" else f"tree, raw and {family}"
                fitted[title] = fit_plainly(features, y, "tree", settings.seed, columns)
                progress(1)
        return fitted

    def model(self, fitted: Fitted, **about: Any) -> Model:
        is_default = self.settings.recipe == "default"
        description = Description(
            kind="pixels",
            recipe=self.settings.recipe,
            classifier=classifier_of(self.settings),
            classes=list(self.classes),
            class_values=tuple(self.classes.values()),
            columns=DISCS
            if is_default
            else tuple(np.array(self.features.names)[fitted.columns].tolist()),
            **about,
        )
        return Model(description, fitted.graph, shipped_network().model if is_default else None)


def prepare_training(
    examples: Sequence[LabelledImage],
    classes: Mapping[str, int],
    settings: PixelTraining,
    scored: bool,
    progress: Progress,
) -> Training:
    areas = class_areas(examples, len(classes))
    present = {
        name: value for (name, value), area in zip(classes.items(), areas, strict=True) if area
    }
    if len(present) < 2:
        found = f"only the class '{next(iter(present))}'" if present else "no labelled pixel"
        raise HistonucleiError(f"There is {found}. Training needs at least two classes.")
    features, amounts = features_for(settings), () if scored else (0, LIVE_ROWS)
    samples = draw_samples(examples, areas, features, settings.seed, progress, *amounts)
    # How much the user painted of each class says nothing of how common it is.
    prior = PRIORS[settings.recipe] if all(example.is_dense for example in examples) else 0
    shares = areas[areas > 0] ** prior
    firsts, patients = group_images(samples.identities, [e.title for e in examples])
    patients = patients[samples.images]
    split = Split([], patients, "not asked for.")
    if scored:
        split = split_points(samples.y, patients, firsts[samples.images], samples.points, GAP, 4)
    quotas = (ROWS if scored else LIVE_ROWS) * shares / shares.sum()
    return Training(settings, features, samples, present, areas, quotas, split)


def train_on_pixels(
    examples: Sequence[LabelledImage],
    classes: Mapping[str, int],
    settings: PixelTraining,
    scored: bool = True,
    progress: Progress = silent,
    on_search: Callable[[Search], None] | None = None,
) -> Trained:
    """`classes` names the labels in order, each with the value that predictions give it.

    Unscored training also takes fewer pixels, so that it can follow each stroke.
    """
    if settings.paper_preprocessing:
        examples = [example.as_in_paper() for example in examples]
    training = prepare_training(examples, classes, settings, scored, portion(progress, 0, 0.4))
    samples, split = training.samples, training.split
    (fitted,) = training.fit(
        np.arange(len(samples.y)), False, portion(progress, 0.4, 0.52), on_search
    ).values()
    report, temperature = unscored(list(training.classes), split.description), 1.0
    if split.folds:
        report, temperature = _score(training, examples, portion(progress, 0.52, 1))
    if scored:
        used = np.array(training.features.names)[fitted.columns].tolist()
        report["feature_weights"] = feature_weights(
            Predictor(fitted.graph).scores, samples.features[::20, fitted.columns], used
        )
        report["search"] = fitted.search
    about = {
        "temperature": temperature,
        "score": score_of(report),
        "paper_preprocessing": settings.paper_preprocessing,
    }
    return Trained(training.model(fitted, **about), report)


def _score(
    training: Training,
    examples: Sequence[LabelledImage],
    progress: Progress,
) -> tuple[dict[str, Any], float]:
    samples, classes, split = training.samples, list(training.classes), training.split
    others: dict[str, list[np.ndarray]] = defaultdict(list)
    alike: list[dict[str, float]] = []

    def fit_and_score(train: np.ndarray, test: np.ndarray, step: Progress) -> np.ndarray:
        fitted = training.fit(train, training.settings.compare, step)
        for title, candidate in fitted.items():
            others[title].append(candidate.scores(samples.features[test]))
        title = next(iter(fitted))
        for group in np.unique(split.groups[test])[
            :2
        ]:  # whole held-out pictures, for UIQI and SSIM
            rows = test[split.groups[test] == group]
            rows = rows[samples.images[rows] == samples.images[rows[0]]]
            example, window = (
                examples[samples.images[rows[0]]],
                Window.around(*samples.points[rows].T).middle(768),
            )
            truth = example.labels[window.slices]
            # One straight stroke fills its own window too, and would score a perfect likeness.
            around = window.grown(50).clipped(example.labels.shape)
            if example.labels[around.slices].all() and min(window.shape) >= SIDE:
                predicted = classify_pixels(
                    training.model(fitted[title]), example.open(), window=window
                ).classes
                alike.append(
                    likeness(
                        np.cumsum(training.areas > 0)[truth - 1],
                        np.asarray(predicted),
                        len(classes),
                    )
                )
        return others[title][-1]

    folds = [(train, test[samples.is_even[test]]) for train, test in split.folds]
    held_out = cross_validate(
        fit_and_score, [f for f in folds if len(f[1])], samples.y, split.groups, progress
    )
    report = held_out.figures(classes, split.description)
    report["dice"] = report["f1"]
    report |= {
        name: float(np.mean([a[name] for a in alike])) if alike else None
        for name in ("uiqi", "ssim")
    }
    if len(others) > 1:
        tables = {
            title: HeldOut(
                held_out.rows, held_out.truth, held_out.groups, np.concatenate(scores)
            ).confusion()
            for title, scores in others.items()
        }
        report["comparison"] = [
            {"classifier": title, **headline(table)} for title, table in tables.items()
        ]
    return report, held_out.temperature()
