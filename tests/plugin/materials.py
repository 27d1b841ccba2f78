"""What the three whole jobs work on, made up or real, with the right answers."""

from dataclasses import dataclass

import cv2
import numpy as np

import napari_histonuclei as hn
from napari_histonuclei.classification.images.dataset import read_cases
from napari_histonuclei.samples.synthetic import synthetic_cohort, synthetic_tissue

CONSEP_CLASSES = {2: "immune", 4: "tumour"}


@dataclass
class Slide:
    """At 0.25 µm. `tolerance` is how far out a class's count may be."""

    rgb: np.ndarray
    nuclei: hn.Nuclei
    tolerance: float


@dataclass
class Fields:
    """Two pictures. Their masks are 1 in epithelium and 2 in stroma."""

    pictures: list[np.ndarray]
    masks: list[np.ndarray]
    pixel_size: float


def slide(data):
    if data is None:
        tissue = synthetic_tissue((900, 1400))
        return Slide(tissue.image.read(), tissue.nuclei, 0.15)
    folder = data / "nuclei/consep-train"
    labels, types = (_plane(folder / kind / "train_8.png") for kind in ("labels", "types"))
    pairs = sorted(set(zip(labels[labels > 0].tolist(), types[labels > 0].tolist(), strict=True)))
    classes = {label: CONSEP_CLASSES.get(kind, "stromal") for label, kind in pairs}
    rgb = hn.open_image(folder / "images/train_8.jpg").read()
    return Slide(rgb, hn.Nuclei(labels.astype(np.uint32), classes=classes), 0.35)


def cohort(data):
    """Two images, with their class and patient, for each of eight patients."""
    if data is None:
        (image, _, patient), *others = synthetic_cohort()
        return [(image, "malignant", patient), *others]  # a wrong label, for the report to find
    by_patient = {}
    for case in read_cases(data / "diagnosis/ucsb"):
        by_patient.setdefault(case.patient, {}).setdefault(case.class_name, case)
    pairs = [own.values() for own in by_patient.values() if len(own) == 2][:8]
    return [(case.open(), case.class_name, case.patient) for pair in pairs for case in pair]


def fields(data):
    if data is None:
        tissues = [synthetic_tissue((480, 560), seed) for seed in (3, 4)]
        return Fields([t.image.read() for t in tissues], [t.tissue for t in tissues], 0.25)
    folder, halves = data / "pixels/glas-train", (np.s_[:, :380], np.s_[:, 380:])
    rgb = hn.open_image(folder / "images/testA_25.jpg").read()
    mask = np.where(_plane(folder / "masks/testA_25.png"), 1, 2)
    return Fields([rgb[half] for half in halves], [mask[half] for half in halves], 0.62)


def _plane(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
