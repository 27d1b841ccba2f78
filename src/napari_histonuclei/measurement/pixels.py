"""The pixels of a label image grouped by nucleus, so that one numpy call measures them all."""

from functools import cached_property

import numpy as np

from napari_histonuclei.core.labels import Runs, find_runs, ramps


class NucleusPixels:
    """`index` lists the flat positions of the wanted nuclei, one by one, in the order of `ids`.

    No nucleus may touch the edge of the array, so that every pixel has its eight neighbours.
    """

    def __init__(self, labels: np.ndarray, wanted: np.ndarray) -> None:
        runs = find_runs(labels)
        order = np.flatnonzero(np.isin(runs.ids, wanted))
        order = order[np.argsort(runs.ids[order], kind="stable")]
        self.runs = Runs(*(values[order] for values in runs))
        self.labels, self.width = labels.ravel(), labels.shape[1]
        self.ids, self.first_run, self.run_owner = np.unique(
            self.runs.ids, return_index=True, return_inverse=True
        )
        self.areas = self.sum_runs(self.runs.lengths)
        self._first_pixel = np.cumsum(self.areas) - self.areas
        self.index = ramps(self.runs.rows * self.width + self.runs.starts, self.runs.lengths)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each pixel of `index`, its nucleus's place in `ids`."""
        return np.repeat(np.arange(len(self.ids)), self.areas)

    @cached_property
    def centroids(self) -> np.ndarray:
        _, rows, starts, lengths = self.runs
        sums = [self.sum_runs(middle * lengths) for middle in (rows, starts + (lengths - 1) / 2)]
        return np.column_stack(sums) / self.areas[:, None]

    @cached_property
    def continues_right(self) -> np.ndarray:
        return (self.labels[:-1] == self.labels[1:]).take(self.index)

    @cached_property
    def continues_down(self) -> np.ndarray:
        return (self.labels[: -self.width] == self.labels[self.width :]).take(self.index)

    @cached_property
    def on_rim(self) -> np.ndarray:
        """Which pixels of `index` have a side that faces out of their nucleus."""
        labels, width = self.labels, self.width
        inner = self.continues_right & self.continues_down
        inner &= (labels[1:] == labels[:-1]).take(self.index - 1)
        inner &= (labels[width:] == labels[:-width]).take(self.index - width)
        return ~inner

    def sum_runs(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first_run)

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine a value for each pixel of `index` into one for each nucleus."""
        return operation.reduceat(values, self._first_pixel)

    def total(self, owner: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Count, or add up the weights of, some of the pixels by nucleus."""
        return np.bincount(owner, weights, len(self.ids))


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: np.ndarray | float = 0) -> np.ndarray:
    """Divide, giving `otherwise` where the divisor is 0."""
    defined = bottom > 1e-12
    return np.where(defined, top / np.where(defined, bottom, 1), otherwise)
