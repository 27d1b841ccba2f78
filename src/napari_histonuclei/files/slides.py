"""Slides, opened lazily: vendors' formats through OpenSlide, and tiled TIFF and OME-Zarr."""

import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from napari_histonuclei.core.colour import to_rgb8
from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.image import SLIDE_PIXELS, Image
from napari_histonuclei.core.pixel_size import PixelSize, pixel_size_from_file
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.tiff import (
    MICRONS_PER_UNIT,
    main_series,
    plane_shape,
    read_tiles,
    tiff_pixel_size,
)

BLOCK = 4096  # a thinned-out read takes blocks of this side, so it never holds the full resolution


class Source(NamedTuple):
    """One level of an open file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]


type Opened = tuple[list[Source], PixelSize | None]


@dataclass(frozen=True)
class Level:
    """Slices like an array. It holds only a path, so a cluster's worker opens the file itself."""

    path: Path
    opening: uuid.UUID
    number: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (2 - len(key))
        rows, columns = (
            range(length)[part] for length, part in zip(self.shape, key[:2], strict=False)
        )
        spans = [
            span if isinstance(span, range) else range(span, span + 1) for span in (rows, columns)
        ]
        pixels = np.empty((*map(len, spans), *self.shape[2:]), self.dtype)
        down, across = (span.step for span in spans)
        with reading(self.path, "a slide"):
            sources = _open(self.path, self.opening)[0]
        shrink = sources[0].shape[1] / self.shape[1]
        for block in Window.whole(pixels.shape).tiles(max(1, BLOCK // max(down, across))):
            ys, xs = (span[part] for span, part in zip(spans, block.slices, strict=True))
            window = Window(ys[0], xs[0], ys[-1] + 1, xs[-1] + 1)
            top, left, bottom, right = (round(edge * shrink) for edge in window)
            with reading(self.path, f"a slide within x {left} to {right}, y {top} to {bottom}"):
                pixels[block.slices] = sources[self.number].read(window)[::down, ::across]
        kept = (slice(None) if isinstance(span, range) else 0 for span in (rows, columns))
        return pixels[(*kept, *key[2:])]


def open_slide(path: Path) -> Image | None:
    """None for a file that is better read whole."""
    opening = uuid.uuid4()  # an earlier opening's handle may predate a change to any of its files
    sources, pixel_size = _open(path.resolve(), opening)
    if not sources:
        return None
    levels = [Level(path.resolve(), opening, n, s.shape, s.dtype) for n, s in enumerate(sources)]
    return replace(Image.from_levels(levels, path.stem, pixel_size), path=path)


@lru_cache(maxsize=8)  # as many as a cluster works on at once
def _open(path: Path, opening: uuid.UUID) -> Opened:
    if path.is_dir():
        return _open_ome_zarr(path)
    import openslide

    if openslide.OpenSlide.detect_format(path) not in (None, "generic-tiff"):
        return _open_vendor_format(path)
    if path.suffix.lower() in (".dcm", ".mrxs", ".vms", ".svslide"):
        raise HistonucleiError("not a slide that OpenSlide knows, or its other files are missing.")
    return _open_tiled_tiff(path)


@cache
def _decoded_tiles() -> Any:
    """One cache for all open slides, where each would otherwise fill its own."""
    import openslide

    return openslide.OpenSlideCache(32 << 20)


def _open_vendor_format(path: Path) -> Opened:
    import openslide

    slide = openslide.OpenSlide(path)
    slide.set_cache(_decoded_tiles())

    def read(level: int, window: Window) -> np.ndarray:
        factor = slide.level_downsamples[level]
        corner = round(window.left * factor), round(window.top * factor)
        try:
            region = slide.read_region(corner, level, window.shape[::-1])
        except openslide.OpenSlideError:
            _open.cache_clear()  # after one error, OpenSlide refuses every read of that handle
            raise
        return to_rgb8(np.asarray(region), 255)

    sources = [
        Source((height, width, 3), np.dtype(np.uint8), partial(read, level))
        for level, (width, height) in enumerate(slide.level_dimensions)
    ]
    width_um, height_um = (float(slide.properties.get(f"openslide.mpp-{x}", 0)) for x in "xy")
    return sources, pixel_size_from_file(width_um, height_um)


def _open_tiled_tiff(path: Path) -> Opened:
    with ExitStack() as stack:
        tiff = stack.enter_context(tifffile.TiffFile(path))
        series = main_series(tiff)
        page = series.keyframe
        is_plain = page.photometric.name in ("RGB", "YCBCR", "MINISBLACK")
        is_large = page.imagelength * page.imagewidth > SLIDE_PIXELS / 4
        if not (page.is_tiled and is_plain and is_large):
            return [], None
        stack.pop_all()  # the levels go on reading from it
        lock = threading.Lock()
        sources = [
            Source(plane_shape(level), level.dtype, partial(read_tiles, list(level.pages), lock))
            for level in series.levels
            if level.keyframe.is_tiled
        ]
        return sources, tiff_pixel_size(tiff)


def ome_zarr_levels(path: Path) -> tuple[list[Any], str, PixelSize | None]:
    """The arrays of an OME-Zarr image, the initials of their axes, and the pixel size."""
    import zarr

    if not any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        raise HistonucleiError("it is a folder, and holds no image.")
    group: Any = zarr.open_group(path, mode="r")
    if "bioformats2raw.layout" in group.attrs.get("ome", group.attrs):
        group = group["0"]
    multiscale = group.attrs.get("ome", group.attrs)["multiscales"][0]
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    scale = np.array([MICRONS_PER_UNIT.get(axis.get("unit", ""), 0) for axis in axes])
    for owner in (multiscale, multiscale["datasets"][0]):
        for transform in owner.get("coordinateTransformations", []):
            scale = scale * transform.get("scale", 1)
    initials = "".join(axis["name"][0].lower() for axis in axes)
    pixel_size = pixel_size_from_file(*(float(scale[initials.index(axis)]) for axis in "xy"))
    return [group[level["path"]] for level in multiscale["datasets"]], initials, pixel_size


def _open_ome_zarr(path: Path) -> Opened:
    arrays, axes, pixel_size = ome_zarr_levels(path)
    return [_zarr_source(array, axes) for array in arrays], pixel_size


def _zarr_source(array: Any, axes: str) -> Source:
    sizes = dict(zip(axes, array.shape, strict=True))
    if sizes.get("c", 1) not in (1, 3, 4) or any(n > 1 for a, n in sizes.items() if a not in "yxc"):
        raise HistonucleiError(
            f"it is a stack or has many channels ({sizes}). One grey or RGB plane is needed."
        )
    kept = "yxc" if sizes.get("c", 1) > 1 else "yx"
    order = [[axis for axis in axes if axis in kept].index(axis) for axis in kept]

    def read(window: Window) -> np.ndarray:
        parts = dict(zip(kept, (*window.slices, slice(None)), strict=False))
        return array[tuple(parts.get(axis, 0) for axis in axes)].transpose(order)

    return Source(tuple(sizes[axis] for axis in kept), np.dtype(array.dtype), read)
