"""Measurements are made in pixels, and renamed and rescaled where the pixel size is known."""

from collections.abc import Mapping
from typing import Any

# A column's ending in pixels, its ending in micrometres, and the power of length between them.
_UNITS = (
    ("_px", "_um", 1),
    ("_px2", "_um2", 2),
    ("_per_mpx", "_per_mm2", -2),
    ("_mpx", "_mm2", 2),
)


def column_in_units(name: str, pixel_size_um: float | None) -> tuple[str, float]:
    """A column's name for users, and the factor that takes its values there."""
    if pixel_size_um is not None:
        for in_pixels, in_microns, power in _UNITS:
            if name.endswith(in_pixels):
                return name.removesuffix(in_pixels) + in_microns, pixel_size_um**power
    return name, 1


def in_units(columns: Mapping[str, Any], pixel_size_um: float | None) -> dict[str, Any]:
    converted = {}
    for name, values in columns.items():
        title, factor = column_in_units(name, pixel_size_um)
        converted[title] = values if factor == 1 else values * factor
    return converted
