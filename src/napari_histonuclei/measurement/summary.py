"""Figures for a whole image, and for each region and class in it."""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_histonuclei.measurement.units import column_in_units, in_units

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions

EVERYTHING = "(all)"
UNCLASSIFIED = "(none)"


class Summary:
    """Keeps only sums, so that a slide's table can be added in parts."""

    def __init__(
        self, shape: tuple[int, int], pixel_size_um: float | None, regions: Regions | None = None
    ) -> None:
        self._um, self._regions = pixel_size_um, regions
        self._areas = {EVERYTHING: regions.allowed.area if regions else float(shape[0] * shape[1])}
        self._areas |= {name: area.area for name, area in regions.named.items()} if regions else {}
        self._sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(5))
        self._classes: set[str] = set()

    def add(self, table: pd.DataFrame) -> pd.DataFrame:
        """Returns the table, so that it can be counted on its way to a file."""
        kept = table
        if self._regions is not None:
            kept = table[self._regions.allow(table[["y", "x"]].to_numpy())]
        self._classes.update(kept["class"].unique() if "class" in kept else [])
        terms = pd.DataFrame(_terms(kept, self._um), kept.index)
        everything = pd.Series(EVERYTHING, kept.index)
        regions, classes = (
            [everything, *([kept[name]] if name in kept else [])] for name in ("region", "class")
        )
        for keys in product(regions, classes):
            sums = terms.groupby(list(keys)).sum()
            for key, row in zip(sums.index, sums.to_numpy(), strict=True):
                self._sums[key] += row
        return table

    def figures(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"region": region, "class": name or UNCLASSIFIED}
            | in_units(_figures(self._sums[region, name], area), self._um)
            for region, area in self._areas.items()
            for name in (EVERYTHING, *sorted(self._classes))
        )


def summarise(
    table: pd.DataFrame,
    shape: tuple[int, int],
    pixel_size_um: float | None,
    regions: Regions | None = None,
) -> pd.DataFrame:
    """Area, count, density and Kurmi et al.'s five image features, by region and class.

    The first row is the whole image, less what the regions leave out.
    """
    summary = Summary(shape, pixel_size_um, regions)
    summary.add(table)
    return summary.figures()


def group_figures(
    table: pd.DataFrame, area_px2: float, pixel_size_um: float | None = None
) -> dict[str, float]:
    """In pixels. Means over no nuclei are NaN, which a CSV file leaves empty."""
    return _figures(_terms(table, pixel_size_um).sum(0), area_px2)


def _terms(table: pd.DataFrame, pixel_size_um: float | None) -> np.ndarray:
    def column(name: str) -> np.ndarray:
        title, factor = column_in_units(name, pixel_size_um)
        return table[title].to_numpy(float) / factor

    areas = column("area_px2")
    terms = areas, areas**2, column("nearest_neighbour_px"), column("heterochromatin_area_px2")
    return np.column_stack([np.ones(len(table)), *terms])


def _figures(sums: np.ndarray, area_px2: float) -> dict[str, float]:
    count, covered = int(sums[0]), sums[1]
    area, square, nearest, heterochromatin = sums[1:] / (count or np.nan)
    return {
        "nuclei": count,
        "area_mpx": area_px2 / 1e6,
        "density_per_mpx": count / area_px2 * 1e6 if area_px2 else np.nan,
        "nuclear_area_share": covered / area_px2 if area_px2 else np.nan,
        "mean_nucleus_area_px2": area,
        "nucleus_area_variation": np.sqrt(np.maximum(square - area**2, 0)) / area,
        "mean_nearest_neighbour_px": nearest,
        "heterochromatin_share": heterochromatin / area,
    }
