"""The one image type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.core.colour import to_rgb8, white_level
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window

MAX_PIXELS = 400_000_000


@dataclass(frozen=True, eq=False)
class Image:
    """A brightfield image.

    `levels` are arrays of shape (height, width) or (height, width, channels), the full resolution
    first. `white` is the stored value of full brightness.
    """

    levels: Sequence[Any]
    name: str
    pixel_size: PixelSize | None = None
    path: Path | None = None
    white: float = 255

    @classmethod
    def from_levels(
        cls, levels: Sequence[Any], name: str = "image", pixel_size: PixelSize | None = None
    ) -> Image:
        """Wrap grey, RGB or RGBA arrays of any depth, without copying them."""
        try:
            check_shape(levels[0].shape)
        except HistonucleiError as error:
            raise HistonucleiError(f"{name}: {error}") from error
        return cls(levels, name, pixel_size, white=white_level(np.asarray(levels[-1])))

    @property
    def shape(self) -> tuple[int, int]:
        return self.levels[0].shape[0], self.levels[0].shape[1]

    @property
    def title(self) -> str:
        """What messages call the image."""
        return str(self.path or self.name)

    def read(self, window: Window | None = None) -> np.ndarray:
        """A region at full resolution as 8-bit RGB; by default, everything."""
        window = window or Window.whole(self.shape)
        return to_rgb8(np.asarray(self.levels[0][window.slices]), self.white)

    def sample(self, side: int) -> np.ndarray:
        """Evenly spaced pixels, about `side` squared of them, as a small 8-bit RGB image."""
        enough = [level for level in self.levels if level.shape[0] * level.shape[1] >= side**2]
        level = enough[-1] if enough else self.levels[0]
        step = max(1, round((level.shape[0] * level.shape[1]) ** 0.5 / side))
        return to_rgb8(np.asarray(level[::step, ::step]), self.white)

    def with_pixel_size(self, um: float | None) -> Image:
        """The same image with the user's pixel size, if they gave one."""
        return self if um is None else replace(self, pixel_size=PixelSize(um, "user"))


def as_image(source: Image | np.ndarray, pixel_size: float | None = None) -> Image:
    image = source if isinstance(source, Image) else Image.from_levels([np.asarray(source)])
    return image.with_pixel_size(pixel_size)


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse what is not one grey or colour plane of a size that memory holds."""
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4) or 0 in shape:
        raise HistonucleiError(
            f"its shape {tuple(shape)} is a stack or has many channels. "
            "One grey or RGB plane is needed, with the colours last."
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise HistonucleiError(
            f"{shape[1]} × {shape[0]} pixels is too large to hold; the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Export a region of it."
        )
