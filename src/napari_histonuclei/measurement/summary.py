"""Figures for a whole image, and for each region and class in it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_histonuclei.measurement.units import column_in_units, in_units

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions

EVERYTHING = "(all)"
UNCLASSIFIED = "(none)"


def summarise(
    table: pd.DataFrame,
    shape: tuple[int, int],
    pixel_size_um: float | None,
    regions: "Regions | None" = None,
) -> pd.DataFrame:
    """Area, count, density and Kurmi et al.'s five image features, by region and class.

    The first row is the whole image, less what the regions leave out.
    """
    areas = {EVERYTHING: float(shape[0] * shape[1])}
    if regions is not None:
        table = table[regions.allow(table[["y", "x"]].to_numpy())]
        areas = {EVERYTHING: regions.allowed.area} | {n: g.area for n, g in regions.named.items()}
    classes = sorted(table["class"].unique()) if "class" in table else []
    rows = []
    for number, (region, area) in enumerate(areas.items()):
        inside = table[table["region"] == region] if number else table
        groups = {name or UNCLASSIFIED: inside[inside["class"] == name] for name in classes}
        for name, group in ({EVERYTHING: inside} | groups).items():
            figures = in_units(group_figures(group, area, pixel_size_um), pixel_size_um)
            rows.append({"region": region, "class": name, **figures})
    return pd.DataFrame(rows)


def group_figures(
    table: pd.DataFrame, area_px2: float, pixel_size_um: float | None = None
) -> dict[str, float]:
    """In pixels. Means over no nuclei are NaN, which a CSV file leaves empty."""

    def column(name: str) -> pd.Series:
        title, factor = column_in_units(name, pixel_size_um)
        return table[title] / factor

    areas = column("area_px2")
    return {
        "nuclei": len(table),
        "area_mpx": area_px2 / 1e6,
        "density_per_mpx": len(table) / area_px2 * 1e6 if area_px2 else np.nan,
        "nuclear_area_share": areas.sum() / area_px2 if area_px2 else np.nan,
        "mean_nucleus_area_px2": areas.mean(),
        "nucleus_area_variation": areas.std(ddof=0) / areas.mean(),
        "mean_nearest_neighbour_px": column("nearest_neighbour_px").mean(),
        "heterochromatin_share": column("heterochromatin_area_px2").mean() / areas.mean(),
    }
