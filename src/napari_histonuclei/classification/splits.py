"""Folds that never put one patient, image or block on both sides."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from napari_histonuclei.classification.patients import NUMBERED, patient_in_name, patient_key

type Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows
FOLDS = 5


def grouped_folds(
    y: np.ndarray, groups: np.ndarray, count: int = FOLDS, seed: int = 0
) -> list[Fold]:
    """Stratified folds of whole groups, each trained on every class. Empty if there can be none."""
    classes = np.unique(y)
    if len(classes) < 2 or any(len(np.unique(groups[y == name])) < 2 for name in classes):
        return []
    count = min(count, len(np.unique(groups)), max(int((y == name).sum()) for name in classes))
    for attempt in range(20):
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed + 1000 * attempt)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class
            folds = [(train, test) for train, test in splitter.split(y, y, groups) if len(test)]
        if all(len(np.unique(y[train])) == len(classes) for train, _ in folds):
            return folds
    return []


def spatial_blocks(points: np.ndarray, side: float) -> np.ndarray:
    """The number of the square that holds each (row, column)."""
    return np.unique(points // side, axis=0, return_inverse=True)[1].ravel()


def kept_apart(folds: Sequence[Fold], y: np.ndarray, points: np.ndarray, gap: float) -> list[Fold]:
    """Drop the training points within `gap` of a held-out one, and any fold that loses a class."""
    from scipy.spatial import KDTree

    thinned = [
        (
            train[np.isinf(KDTree(points[test]).query(points[train], distance_upper_bound=gap)[0])],
            test,
        )
        for train, test in folds
    ]
    whole = [fold for fold in thinned if len(np.unique(y[fold[0]])) == len(np.unique(y))]
    tested = np.concatenate([y[:0], *(y[test] for _, test in whole)])
    return whole if len(np.unique(tested)) == len(np.unique(y)) else []


def at_most(y: np.ndarray, per_class: int, seed: int = 0) -> np.ndarray:
    """Rows chosen at random, no more than `per_class` of each class."""
    rng = np.random.default_rng(seed)
    rows = [rng.permutation(np.flatnonzero(y == name))[:per_class] for name in np.unique(y)]
    return np.sort(np.concatenate(rows))


@dataclass(frozen=True, eq=False)
class Split:
    folds: list[Fold]
    groups: np.ndarray
    description: str


def split_points(
    y: np.ndarray,
    patients: np.ndarray,
    images: np.ndarray,
    points: np.ndarray,
    gap: float,
    count: int = FOLDS,
) -> Split:
    """Folds of labelled points: by patient or image, or where that cannot be, by spatial blocks."""
    if folds := grouped_folds(y, patients, count):
        total = len(np.unique(patients))
        unit = "image" if total == len(np.unique(images)) else "patient"
        return Split(folds, patients, f"{len(folds)} folds by {unit}, over {total} {unit}s")
    if folds := grouped_folds(y, images, count):
        caveat = "since a class lies in one patient only; other patients will score lower"
        return Split(folds, images, f"{len(folds)} folds by image, {caveat}")
    extent = max(np.sqrt(np.prod(np.ptp(points, axis=0) + 1.0)), gap)
    apart = points + np.outer(images, [points.max() + 2 * extent, 0])
    for side in (extent / 3, extent / 5, extent / 8):
        blocks = spatial_blocks(apart, side)
        if folds := kept_apart(grouped_folds(y, blocks, count), y, apart, gap):
            description = (
                f"{len(folds)} folds by spatial blocks of {side:.0f} px, with nothing trained on "
                f"within {gap:.0f} px of what is scored; other images will score lower"
            )
            return Split(folds, blocks, description)
    return Split([], patients, "each class must be labelled in several places, well apart.")


def group_images(identities: Sequence[str], names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each image, the first with the same pixels, and a number for its patient."""
    firsts = np.array([identities.index(identity) for identity in identities])
    named = [patient_in_name(name) or patient_in_name(name, [NUMBERED]) for name in names]
    patients = [
        str(patient_key(patient)) if (patient := named[first]) else identities[first]
        for first in firsts.tolist()
    ]
    return firsts, np.unique(patients, return_inverse=True)[1]
