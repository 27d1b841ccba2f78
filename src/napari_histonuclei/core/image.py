"""The one image type."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.core.colour import to_rgb8, white_level
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window

SLIDE_PIXELS = 100_000_000
MAX_PIXELS = 400_000_000  # of an image that has to be decoded whole
MAX_SLIDE_PIXELS = 100_000_000_000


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
            check_shape(levels[0].shape, MAX_SLIDE_PIXELS)
        except HistonucleiError as error:
            raise HistonucleiError(f"{name}: {error}") from error
        return cls(levels, name, pixel_size, white=white_level(levels[-1]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.levels[0].shape[0], self.levels[0].shape[1]

    @property
    def is_slide(self) -> bool:
        """Whether its labels are too large for one array."""
        return self.shape[0] * self.shape[1] > SLIDE_PIXELS

    @property
    def known_um(self) -> float | None:
        """The pixel size, unless it is unknown or only estimated."""
        return self.pixel_size.known_um if self.pixel_size else None

    @property
    def title(self) -> str:
        """What messages call the image."""
        return str(self.path or self.name)

    def read(self, window: Window | None = None) -> np.ndarray:
        """A region at full resolution as 8-bit RGB; by default, everything."""
        window = window or Window.whole(self.shape)
        return to_rgb8(np.asarray(self.levels[0][window.slices]), self.white)

    def glance(self, window: Window, step: float) -> np.ndarray:
        """A quick look at about every `step`th pixel, from the coarsest level that is fine enough."""
        factors = [self.shape[1] / level.shape[1] for level in self.levels]
        number = max(n for n, factor in enumerate(factors) if factor <= max(1, 1.05 * step))
        level, factor = self.levels[number], factors[number]
        top = min(int(window.top / factor), level.shape[0] - 1)
        left = min(int(window.left / factor), level.shape[1] - 1)
        stride = max(1, round(step / factor))
        rows = slice(top, max(top + 1, round(window.bottom / factor)), stride)
        columns = slice(left, max(left + 1, round(window.right / factor)), stride)
        return to_rgb8(np.asarray(level[rows, columns]), self.white)

    def sample(self, side: int) -> np.ndarray:
        """Evenly spaced pixels, about `side` squared of them, or 16 times that for a slide."""
        whole = Window.whole(self.shape)
        return self.glance(whole, whole.area**0.5 / (4 * side if self.is_slide else side))

    @cached_property
    def identity(self) -> str:
        """The same for the same pixels, under any name."""
        return hashlib.sha256(self.sample(64).data).hexdigest()

    def with_pixel_size(self, um: float | None) -> Image:
        """The same image with the user's pixel size, if they gave one."""
        return self if um is None else replace(self, pixel_size=PixelSize(um, "user"))


def as_image(source: Image | np.ndarray, pixel_size: float | None = None) -> Image:
    if isinstance(source, str | Path):  # type: ignore[unreachable]
        raise HistonucleiError(f"{source}: open the file with `open_image` first.")
    image = source if isinstance(source, Image) else Image.from_levels([np.asarray(source)])
    return image.with_pixel_size(pixel_size)


def check_shape(shape: tuple[int, ...], limit: int = MAX_PIXELS) -> None:
    """Refuse what is not one grey or colour plane of a size that memory holds."""
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4) or 0 in shape:
        raise HistonucleiError(
            f"its shape {tuple(shape)} is a stack or has many channels. "
            "One grey or RGB plane is needed, with the colours last."
        )
    if shape[0] * shape[1] > limit:
        raise HistonucleiError(
            f"{shape[1]} × {shape[0]} pixels is too large to hold; the limit is "
            f"{limit // 10**6:,} megapixels. Export a region of it, or save it as a tiled slide."
        )
