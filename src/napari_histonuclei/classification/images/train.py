"""Trains a classifier of images, and scores it on patients that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.classification.cache import Arrays, cached, digest, prune_cache
from napari_histonuclei.classification.evaluation import cross_validate, feature_weights
from napari_histonuclei.classification.images.augmentation import five_views
from napari_histonuclei.classification.images.dataset import Case, read_cases, tidy_cases
from napari_histonuclei.classification.images.features import image_features
from napari_histonuclei.classification.images.fitting import Fitted, fit_recipe
from napari_histonuclei.classification.images.visual_words import WORDS
from napari_histonuclei.classification.model import Description, Model, Trained, score_of, unscored
from napari_histonuclei.classification.patients import join_patients
from napari_histonuclei.classification.predictor import Predictor
from napari_histonuclei.classification.scale import scale_of_set
from napari_histonuclei.classification.settings import ImageTraining
from napari_histonuclei.classification.splits import grouped_folds
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.parallel import LOCAL
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.segmentation.brightfield import require_brightfield

MAX_PIXELS = 40_000_000  # of one training image


@dataclass(frozen=True, eq=False)
class Example:
    """`views` are the features of the image, then of its augmented copies."""

    case: Case
    identity: str
    field_of_view_um: float
    views: list[Arrays]


def train_images(
    data: str | PathLike[str] | Sequence[Case],
    *,
    pixel_size: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trained:
    """`data` is a CSV file, a folder per class, or cases. `options` are those of ImageTraining."""
    settings = ImageTraining.parse(options)
    cases = read_cases(Path(data)) if isinstance(data, str | PathLike) else data
    cases = tidy_cases(cases, settings.patient_pattern, settings.independent)
    examples, scale = describe_cases(cases, settings.recipe, pixel_size, portion(progress, 0, 0.6))
    classes, y = np.unique([example.case.class_name for example in examples], return_inverse=True)
    groups = np.unique([e.case.patient or e.identity for e in examples], return_inverse=True)[1]

    def fit(rows: np.ndarray, step: Progress) -> Fitted:
        copies = np.repeat(rows, len(examples[0].views))
        views = [view for row in rows for view in examples[row].views]
        return fit_recipe(views, y[copies], groups[copies], settings, step)

    def fit_and_score(train: np.ndarray, test: np.ndarray, step: Progress) -> np.ndarray:
        return fit(train, step).scores([examples[row].views[0] for row in test])

    folds, temperature = grouped_folds(y, groups, seed=settings.seed), 1.0
    if cases[0].patient is None:
        reason = (
            "the images' patients are unknown. Give them, or say that each image is another patient "
            "(independent=true)."
        )
        report = unscored(classes.tolist(), reason)
    elif not folds:
        rarest = min(classes, key=lambda name: len(set(groups[classes[y] == name])))
        report = unscored(classes.tolist(), f"too few patients. '{rarest}' needs at least two.")
    else:
        held_out = cross_validate(fit_and_score, folds, y, groups, portion(progress, 0.6, 0.93))
        temperature = held_out.temperature()
        report = held_out.figures(
            classes.tolist(), f"{len(folds)} folds by patient, over {groups.max() + 1} patients"
        )
        report["misclassified"] = held_out.mistakes(
            classes.tolist(), lambda row: {"image": examples[row].case.title}
        )
    fitted = fit(np.arange(len(y)), portion(progress, 0.93, 1))
    originals = [example.views[0] for example in examples]
    names = originals[0]["names"].tolist() + ["visual words"] * (
        WORDS if settings.recipe == "paper" else 0
    )
    report["feature_weights"] = feature_weights(
        Predictor(fitted.graph).scores, fitted.rows(originals), names
    )
    about = Description(
        kind="images",
        recipe=settings.recipe,
        classifier=settings.classifier,
        classes=classes.tolist(),
        temperature=temperature,
        scale_um=scale.um,
        scale_is_estimate=scale.source == "estimate",
        field_of_view_um=float(np.median([example.field_of_view_um for example in examples])),
        score=score_of(report),
    )
    return Trained(Model(about, fitted.graph, shipped_network().model, fitted.codebook), report)


def describe_cases(
    cases: Sequence[Case], recipe: str, pixel_size: float | None, progress: Progress
) -> tuple[list[Example], PixelSize]:
    """The features of each distinct image, and the set's scale. Patients who share one are one."""
    scale = scale_of_set([partial(case.open, pixel_size) for case in cases])
    network = shipped_network()
    version = digest(network.model, recipe)

    def describe(case: Case) -> Example:
        image = case.open(pixel_size)
        if image.shape[0] * image.shape[1] > MAX_PIXELS:
            raise HistonucleiError(
                f"{case.title}: training takes images of up to 40 megapixels. Cut fields from it."
            )
        require_brightfield(image)
        rgb, um = image.read(), image.known_um or scale.um
        identity = digest(rgb)
        views = [
            cached(
                digest(version, identity, um, number),
                partial(image_features, view, um, recipe, network),
            )
            for number, view in enumerate(five_views(rgb) if recipe == "paper" else [rgb])
        ]
        return Example(case, identity, um * float(np.sqrt(rgb.size / 3)), views)

    examples = list(LOCAL.map(describe, cases, progress))
    patients = join_patients([case.patient or "" for case in cases], [e.identity for e in examples])
    distinct: dict[str, Example] = {}
    for example, patient in zip(examples, patients, strict=True):
        example = replace(example, case=replace(example.case, patient=patient or None))
        first = distinct.setdefault(example.identity, example).case
        if first.class_name != example.case.class_name:
            raise HistonucleiError(
                f"The same image is under two classes: {first.title} as '{first.class_name}', and "
                f"{example.case.title} as '{example.case.class_name}'."
            )
    prune_cache()
    return list(distinct.values()), scale
