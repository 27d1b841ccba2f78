"""Nucleus classifiers on CoNSeP's four usual classes, with its true outlines, by image."""

import numpy as np

import napari_histonuclei as hn
from benchmarks.common import labelled, show

USUAL = np.array(["", "other", "inflammatory", *["epithelial"] * 2, *["spindle"] * 3])

if __name__ == "__main__":
    examples = []
    for (rgb, labels), (_, types) in zip(
        labelled("nuclei/consep-train"), labelled("nuclei/consep-train", "types"), strict=True
    ):
        ids, first = np.unique(labels, return_index=True)
        classes = dict(zip(ids[1:].tolist(), USUAL[types.ravel()[first[1:]]].tolist(), strict=True))
        examples.append(
            (hn.Image([rgb], f"image {len(examples)}"), hn.Nuclei(labels, classes=classes))
        )
    show("classifier", "macro F1", "balanced accuracy", "F1 by class")
    for classifier in ("mlp", "svm", "forest"):
        report = hn.train_nuclei(examples, pixel_size=0.25, classifier=classifier).report
        show(
            classifier,
            report["macro_f1"],
            report["balanced_accuracy"],
            ", ".join(f"{n} {v:.2f}" for n, v in report["f1"].items()),
        )
