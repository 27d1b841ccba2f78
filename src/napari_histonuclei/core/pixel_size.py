"""The size of a pixel, and how we came to know it."""

from dataclasses import dataclass
from typing import Literal

from napari_histonuclei.core.errors import HistonucleiError

# What light microscopes give. A print resolution such as 72 dpi (353 µm) falls far outside.
SMALLEST_UM, LARGEST_UM = 0.02, 5.0


@dataclass(frozen=True)
class PixelSize:
    """Micrometres per pixel. An estimate steers the outlining but never reaches a measurement."""

    um: float
    source: Literal["file", "user", "estimate"]

    def __post_init__(self) -> None:
        if not SMALLEST_UM <= self.um <= LARGEST_UM:
            raise HistonucleiError(
                f"A pixel size of {self.um:g} µm is not a microscope's. Give one from "
                f"{SMALLEST_UM:g} to {LARGEST_UM:g} µm: 40x is about 0.25, and 20x about 0.5."
            )

    @property
    def known_um(self) -> float | None:
        return None if self.source == "estimate" else self.um

    @property
    def magnification(self) -> float:
        """The objective that gives this pixel size on a usual slide scanner."""
        return 10 / self.um

    def __str__(self) -> str:
        if self.source == "estimate":
            return f"about {self.magnification:.0f}x, estimated from the nuclei"
        origin = "from the file" if self.source == "file" else "set by you"
        return f"{self.um:.4g} µm per pixel, {origin}"


def pixel_size_from_file(width_um: float, height_um: float) -> PixelSize | None:
    """What a file claims, if that is plausible and the pixels are square."""
    if SMALLEST_UM <= width_um <= LARGEST_UM and abs(height_um / width_um - 1) < 0.02:
        return PixelSize(round(width_um, 6), "file")
    return None
