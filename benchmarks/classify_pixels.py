"""Pixel classifiers: trained on each -train set, with Dice pooled over its -test set."""

import sys

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import napari_histonuclei as hn
from benchmarks.common import labelled, per_megapixel, seconds, show
from napari_histonuclei.classification.pixels.features import FilterFeatures
from napari_histonuclei.classification.pixels.filter_bank import FILTERS
from napari_histonuclei.classification.pixels.fitting import fit_ga_pca, fit_plainly
from napari_histonuclei.classification.pixels.likeness import likeness
from napari_histonuclei.classification.pixels.samples import (
    LabelledImage,
)
from napari_histonuclei.classification.pixels.train import TREES, prepare_training
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.progress import silent
from napari_histonuclei.core.window import Window

SETS = ("glas", "brecahad", "busi")


def pooled_dice(pairs, predict):
    found = [(predict(rgb) > 0, truth > 0) for rgb, truth in pairs]
    return float(
        2 * sum((a & b).sum() for a, b in found) / sum(a.sum() + b.sum() for a, b in found)
    )


def as_examples(pairs):
    return [
        LabelledImage(str(n), lambda rgb=rgb: as_image(rgb), ChunkedLabels.of((mask > 0) + 1))
        for n, (rgb, mask) in enumerate(pairs)
    ]


def report_held_out():
    show(
        "Dice on -test",
        "default",
        *(f"{kind} {when}" for when in ("after", "before") for kind in TREES),
    )
    for name in SETS:
        train, test = (labelled(f"pixels/{name}-{part}", "masks") for part in ("train", "test"))
        training = prepare_training(
            as_examples(train), {"0": 0, "1": 1}, PixelTraining(recipe="ga-pca-dt"), True, silent
        )
        fitted = list(training.fit(np.arange(len(training.samples.y)), True, silent).values())[:6]
        models = [hn.train_pixels(train).model, *map(training.model, fitted)]
        show(
            name,
            *(
                pooled_dice(test, lambda rgb, model=model: hn.predict(model, rgb).mask)
                for model in models
            ),
        )


def report_papers_protocol():
    """One 300 × 300 grey image, scored on the very pixels that trained the unpruned trees."""
    from napari_histonuclei.classification.pixels import fitting

    for kind in TREES:
        fitting.OPTIONS[kind] = {} if kind == "tree" else {"n_estimators": 10}
    show(
        "accuracy (UIQI, SSIM)",
        *(f"{kind} {when}" for when in ("after", "before") for kind in TREES),
    )
    for name in SETS:
        example = as_examples(labelled(f"pixels/{name}-train", "masks")[:1])[0].as_in_paper()
        features = (
            FilterFeatures(tuple(FILTERS))
            .compute(example.open(), Window(0, 0, 300, 300))
            .reshape(-1, 40)
        )
        truth = np.asarray(example.labels)
        y, settings = truth.ravel() - 1, PixelTraining(recipe="ga-pca-dt")
        after = fit_ga_pca(
            features,
            y,
            np.arange(len(y)) % 997,
            list(FILTERS),
            settings,
            list(TREES),
            silent,
            tuned=False,
        )
        cells = []
        for fitted in (*after, *(fit_plainly(features, y, kind, 42) for kind in TREES)):
            predicted = fitted.scores(features).argmax(1).reshape(truth.shape) + 1
            cells.append(
                "{:.4f} ({uiqi:.3f}, {ssim:.3f})".format(
                    (predicted == truth).mean(), **likeness(truth, predicted, 2)
                )
            )
        show(name, *cells)


def report_speed():
    train = [
        (rgb[:1000, :1000].copy(), mask[:1000, :1000].copy())
        for rgb, mask in labelled("pixels/brecahad-train", "masks")
    ]
    images, (first, mask) = [rgb for rgb, _ in train], train[0]

    def basic(rgb):
        return multiscale_basic_features(rgb, sigma_min=1, sigma_max=16, channel_axis=-1).reshape(
            rgb.size // 3, -1
        )

    forest = RandomForestClassifier(50, max_depth=10, n_jobs=-1).fit(
        basic(first)[::101], mask.ravel()[::101]
    )
    peer = per_megapixel(lambda rgb: forest.predict(basic(rgb)), images[1:3])
    show("prediction", "s per megapixel", "times scikit-image's speed")
    show("scikit-image", peer, 1)
    for recipe in ("default", "ga-pca-dt"):
        model = hn.train_pixels(train[:1], recipe=recipe).model
        ours = per_megapixel(lambda rgb, model=model: hn.predict(model, rgb), images[1:])
        show(recipe, ours, f"{peer / ours:.1f}")
    show("GA-PCA-DT on 1 megapixel, s", "to a model", "with held-out scores")
    for search in ("small", "large"):
        settings = PixelTraining(recipe="ga-pca-dt", search=search)

        def fit(settings=settings):
            training = prepare_training(
                as_examples(train[:1]), {"0": 0, "1": 1}, settings, True, silent
            )
            training.fit(np.arange(len(training.samples.y)), False, silent)

        show(
            search,
            seconds(fit),
            seconds(lambda settings=settings: hn.train_pixels(train[:1], **dict(settings))),
        )


if __name__ == "__main__":
    {"--paper": report_papers_protocol, "--speed": report_speed}.get(
        sys.argv[-1], report_held_out
    )()
