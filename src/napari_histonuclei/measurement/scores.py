"""Scores of predicted nuclei against true ones."""

from dataclasses import dataclass

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.labels import Extents, count_overlaps, find_extents, relabel
from napari_histonuclei.core.nuclei import Nuclei, as_nuclei
from napari_histonuclei.core.window import Window

SCORE_TITLES = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "f1": "Object F1",
    "aji": "AJI",
    "pq": "PQ",
    "hausdorff_px": "Hausdorff (px)",
}
MATCHED, MISSED, SPURIOUS = 1, 2, 3


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every overlapping pair of a true and a predicted nucleus, as indices into their extents."""

    truth: np.ndarray
    predicted: np.ndarray
    true_extents: Extents
    predicted_extents: Extents
    true_index: np.ndarray
    predicted_index: np.ndarray
    shared: np.ndarray
    union: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray) -> Comparison:
        if truth.shape != predicted.shape:
            raise HistonucleiError(
                f"the truth is {truth.shape[1]} × {truth.shape[0]} pixels, but the prediction is "
                f"{predicted.shape[1]} × {predicted.shape[0]}."
            )
        true, found = find_extents(truth), find_extents(predicted)
        true_ids, found_ids, shared = count_overlaps(truth, predicted)
        i, j = np.searchsorted(true.ids, true_ids), np.searchsorted(found.ids, found_ids)
        union = true.areas[i] + found.areas[j] - shared
        return cls(truth, predicted, true, found, i, j, shared, union)

    @property
    def matches(self) -> np.ndarray:
        """Which pairs have an IoU above a half. No nucleus can be in two of them."""
        return 2 * self.shared > self.union

    @property
    def best_pairs(self) -> np.ndarray:
        """For each true nucleus that anything touches, its pair of the highest IoU."""
        order = np.lexsort((-self.shared / self.union, self.true_index))
        return order[np.unique(self.true_index[order], return_index=True)[1]]

    def overlap_scores(self) -> dict[str, float]:
        """Dice, Jaccard, object F1, AJI (Kumar et al. 2017) and PQ (Kirillov et al. 2019)."""
        true_areas, found_areas = self.true_extents.areas, self.predicted_extents.areas
        objects, pixels = len(true_areas) + len(found_areas), true_areas.sum() + found_areas.sum()
        if not objects:
            return dict.fromkeys(("dice", "jaccard", "f1", "aji", "pq"), 1.0)
        best, shared = self.best_pairs, self.shared.sum()
        unpaired = (
            np.delete(true_areas, self.true_index[best]).sum()
            + np.delete(found_areas, self.predicted_index[best]).sum()
        )
        return {
            "dice": float(2 * shared / pixels),
            "jaccard": float(shared / (pixels - shared)),
            "f1": float(2 * self.matches.sum() / objects),
            "aji": float(self.shared[best].sum() / (self.union[best].sum() + unpaired)),
            "pq": float(2 * (self.shared / self.union)[self.matches].sum() / objects),
        }

    def hausdorff(self) -> float | None:
        """The mean Hausdorff distance from each touched true nucleus to its best partner."""
        from scipy.ndimage import distance_transform_edt

        distances = []
        for pair in self.best_pairs:
            i, j = self.true_index[pair], self.predicted_index[pair]
            both = Window.enclosing(
                [self.true_extents.boxes[i], self.predicted_extents.boxes[j]]
            ).slices
            true = self.truth[both] == self.true_extents.ids[i]
            found = self.predicted[both] == self.predicted_extents.ids[j]
            to_found, to_true = distance_transform_edt(~found), distance_transform_edt(~true)
            distances.append(max(to_found[true].max(), to_true[found].max()))
        return float(np.mean(distances)) if distances else None

    def scores(self) -> dict[str, float | None]:
        return {**self.overlap_scores(), "hausdorff_px": self.hausdorff()}

    def verdicts(self) -> np.ndarray:
        """An image of MATCHED, MISSED and SPURIOUS nuclei."""
        missed = np.delete(self.true_extents.ids, self.true_index[self.matches])
        found = np.full(len(self.predicted_extents.ids), SPURIOUS)
        found[self.predicted_index[self.matches]] = MATCHED
        verdicts = relabel(self.predicted, self.predicted_extents.ids, found).astype(np.uint8)
        verdicts[(relabel(self.truth, missed, missed) > 0) & (verdicts != MATCHED)] = MISSED
        return verdicts


def score(truth: Nuclei | np.ndarray, predicted: Nuclei | np.ndarray) -> dict[str, float | None]:
    """The six scores of SCORE_TITLES. The Hausdorff distance is None if no nuclei overlap."""
    first, second = (np.asarray(as_nuclei(nuclei).labels) for nuclei in (truth, predicted))
    return Comparison.of(first, second).scores()
