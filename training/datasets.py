"""The labelled training images, and their split by patient."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import Grid

# How many of the crops each set supplies, beside the others.
SHARES = {"monuseg-train": 0.66, "consep-train": 0.22, "tnbc": 0.12}
# Sets with no outlines, which the teacher labels: that share, and a rough pixel size in µm.
UNLABELLED = {
    "diagnosis/ucsb": (0.2, 0.3),
    "pixels/glas-train/images": (0.1, 0.58),
    "pixels/brecahad-train/images": (0.04, 0.25),
}

VALIDATION_PATIENTS = {
    "monuseg-train": {
        "TCGA-21-5784",
        "TCGA-AR-A1AS",
        "TCGA-B0-5711",
        "TCGA-G9-6348",
        "TCGA-HE-7129",
        "TCGA-DK-A2I6",
        "TCGA-UZ-A9PN",
    },
    "consep-train": {"train_3", "train_11", "train_19", "train_26"},
    "tnbc": {"02", "09"},
}


@dataclass(frozen=True)
class Example:
    """One image with its true nuclei."""

    dataset: str
    name: str
    rgb: np.ndarray
    labels: np.ndarray
    pixel_size_um: float
    label_shift: np.ndarray  # (x, y) that moves the labels onto the nuclei

    @property
    def patient(self) -> str:
        """CoNSeP names no patients, so there each image stands for one."""
        length = {"monuseg-train": 12, "tnbc": 2}.get(self.dataset)
        return self.name[:length]

    @property
    def grid(self) -> Grid:
        return Grid.for_pixel_size(self.pixel_size_um)

    @property
    def mapped_shape(self) -> tuple[int, int]:
        """What a network's maps of it cover, which overhangs the image."""
        return Window.whole(self.labels.shape).aligned(self.grid.step).shape

    @property
    def held_out(self) -> bool:
        return self.patient in VALIDATION_PATIENTS[self.dataset]


def load_examples() -> list[Example]:
    """Read the three training sets from the folder that HISTONUCLEI_DATA names."""
    root = Path(os.environ["HISTONUCLEI_DATA"]) / "nuclei"
    examples = []
    for dataset in SHARES:
        for path in sorted((root / dataset / "images").iterdir()):
            rgb = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            labels = cv2.imread(
                str(root / dataset / "labels" / f"{path.stem}.png"), cv2.IMREAD_UNCHANGED
            ).astype(np.uint16)
            pixel_size = 0.5 if path.name.startswith("TCGA-HE-71") else 0.25
            shift = measure_label_shift(rgb, labels)
            examples.append(Example(dataset, path.stem, rgb, labels, pixel_size, shift))
    return examples


def load_unlabelled() -> list[Example]:
    examples = []
    for dataset, (_, pixel_size) in UNLABELLED.items():
        for path in sorted(Path(os.environ["HISTONUCLEI_DATA"], dataset).rglob("*.jpg")):
            rgb = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            blank = np.zeros(rgb.shape[:2], np.uint16)
            examples.append(Example(dataset, path.stem, rgb, blank, pixel_size, np.zeros(2)))
    return examples


def example_odds(examples: list[Example]) -> list[float]:
    shares = SHARES | {dataset: share for dataset, (share, _) in UNLABELLED.items()}
    datasets = [example.dataset for example in examples]
    return [shares[dataset] / datasets.count(dataset) for dataset in datasets]


def measure_label_shift(rgb: np.ndarray, labels: np.ndarray, reach: int = 4) -> np.ndarray:
    """Find, to a fraction of a pixel, the shift that lays the labels over the dark blobs.

    MoNuSeg's outlines sit up to a pixel high. Under flips that would blur every learned edge.
    """
    density = -np.log((rgb[..., 0].astype(np.float32) + 10) / 265)
    blobs = cv2.GaussianBlur(density, (0, 0), 1) - cv2.GaussianBlur(density, (0, 0), 5)
    mask = (labels[reach:-reach, reach:-reach] > 0).astype(np.float32)
    match = cv2.matchTemplate(blobs, mask, cv2.TM_CCORR)
    y, x = np.array(np.unravel_index(match[1:-1, 1:-1].argmax(), (2 * reach - 1,) * 2)) + 1

    def vertex(before: float, peak: float, after: float) -> float:
        return 0.5 * (before - after) / (before - 2 * peak + after)

    return (
        np.array([x + vertex(*match[y, x - 1 : x + 2]), y + vertex(*match[y - 1 : y + 2, x])])
        - reach
    )
