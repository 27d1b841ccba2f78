"""The pixels and pixel size of TIFF and OME-TIFF files."""

import re
import threading
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from defusedxml import ElementTree

from napari_histonuclei.core.colour import white_level
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import check_shape
from napari_histonuclei.core.pixel_size import PixelSize, pixel_size_from_file
from napari_histonuclei.core.window import Window

END_OF_JPEG = b"\xff\xd9"
MICRONS_PER_UNIT = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "micrometer", "\\u00b5m"), 1.0),
    "nm": 1e-3,
    "mm": 1e3,
    "millimeter": 1e3,
    "cm": 1e4,
    "centimeter": 1e4,
    "inch": 25_400.0,
    "m": 1e6,
}


def read_tiff(path: Path, indices: bool) -> tuple[np.ndarray, PixelSize | None]:
    with tifffile.TiffFile(path) as tiff:
        series = main_series(tiff)
        check_shape(plane_shape(series))
        page = series.keyframe
        pixels = series.asarray().transpose(plane_order(series)).reshape(plane_shape(series))
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not indices:
            pixels = page.colormap.T[pixels]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not indices:
            white = white_level(pixels)
            pixels = (white - np.minimum(pixels, white)).astype(pixels.dtype)
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            light = 1 - pixels / np.float32(white_level(pixels))
            pixels = light[..., :3] * light[..., 3:]
        elif page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,):  # already multiplied by it
            pixels = pixels[..., :-1] + (white_level(pixels[..., -1]) - pixels[..., -1:])
        elif has_spare_sample(page):
            pixels = pixels[..., :3]
        return pixels, tiff_pixel_size(tiff)


def has_spare_sample(page: Any) -> bool:
    """RGB with a fourth sample that is no alpha."""
    is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
    return bool(is_rgb and page.extrasamples == (tifffile.EXTRASAMPLE.UNSPECIFIED,))


def main_series(tiff: tifffile.TiffFile) -> Any:
    """The largest image in the file, once it is known to be whole and a single plane."""
    if not tiff.series:
        raise HistonucleiError("it holds no image; it may be damaged or cut off.")
    series = max(tiff.series, key=lambda series: series.size)
    sizes = dict(zip(series.axes, series.shape, strict=True))
    planes = series.size // (sizes.get("Y", 1) * sizes.get("X", 1))
    channels = sizes.get("C", 1) * sizes.get("S", 1)
    alike = sum(other.shape == series.shape for other in tiff.series)
    if planes > channels or alike > 1:
        raise HistonucleiError(
            f"it is a stack of {alike * planes // channels} planes. Export one of them."
        )
    colours = series.keyframe.samplesperpixel - len(series.keyframe.extrasamples)
    has_alpha = colours == channels - 1 and channels in (2, 4)
    is_cmyk = series.keyframe.photometric == tifffile.PHOTOMETRIC.SEPARATED and channels == 4
    if channels not in (1, 3) and not has_alpha and not is_cmyk:
        raise HistonucleiError(
            f"it has {channels} channels, as a fluorescence image does. Grey or RGB is needed."
        )
    space = series.keyframe.photometric.name
    if space.endswith("LAB") or (space == "YCBCR" and "JP" not in series.keyframe.compression.name):
        raise HistonucleiError(f"its colours are stored as {space}. Save it as RGB.")
    for page in series.pages:
        if page is None or np.add(page.dataoffsets, page.databytecounts).max() > (
            page.parent.filehandle.size
        ):
            raise HistonucleiError("the file is cut off.")
    return series


def plane_order(series: Any) -> list[int]:
    """The order of a series' axes that puts rows and columns first."""
    axes = series.axes
    return sorted(range(len(axes)), key=lambda axis: axes[axis] not in "YX")


def plane_shape(series: Any) -> tuple[int, ...]:
    sizes = dict(zip(series.axes, series.shape, strict=True))
    height, width = sizes.get("Y", 1), sizes.get("X", 1)
    channels = series.size // (height * width)
    return (height, width) if channels == 1 else (height, width, channels)


def read_tiles(pages: list[Any], lock: threading.Lock, window: Window) -> np.ndarray:
    """A window of a tiled plane whose channels are samples, separate planes or pages."""
    key = pages[0].keyframe
    planes, _, height, width, samples = key.shaped
    down, across = -(-height // key.tilelength), -(-width // key.tilewidth)
    white = (
        np.iinfo(key.dtype).max if key.dtype.kind in "ui" else 1
    )  # for tiles that were never scanned
    pixels = np.full((*window.shape, len(pages) * planes, samples), white, key.dtype)
    rows = range(window.top // key.tilelength, -(-window.bottom // key.tilelength))
    columns = range(window.left // key.tilewidth, -(-window.right // key.tilewidth))
    for channel, row, column in product(range(len(pages) * planes), rows, columns):
        page, index = pages[channel // planes], (channel % planes * down + row) * across + column
        if page.databytecounts[index]:
            with lock:
                page.parent.filehandle.seek(page.dataoffsets[index])
                packed = page.parent.filehandle.read(page.databytecounts[index])
            if key.compression == tifffile.COMPRESSION.JPEG and END_OF_JPEG not in packed:
                raise ValueError("a JPEG tile has no end")  # the decoder would make up the rest
            tile = key.decode(packed, index, jpegtables=page.jpegtables)[0][0]
            place = Window.whole(tile.shape).moved((row * key.tilelength, column * key.tilewidth))
            part = place.overlap(window)
            pixels[(*part.within(window).slices, channel)] = tile[part.within(place).slices]
    pixels = pixels.reshape(*window.shape, -1)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def read_tiff_pixel_size(path: Path) -> PixelSize | None:
    with tifffile.TiffFile(path) as tiff:
        return tiff_pixel_size(tiff)


def tiff_pixel_size(tiff: tifffile.TiffFile) -> PixelSize | None:
    """From OME's metadata, Aperio's description, or the resolution tags, in that order."""
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        if pixels is not None and (width := pixels.get("PhysicalSizeX")):
            unit = MICRONS_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "µm").lower(), 0)
            height = pixels.get("PhysicalSizeY", width)
            return pixel_size_from_file(float(width) * unit, float(height) * unit)
    page = tiff.pages.first
    if aperio := re.search(r"\|MPP = (\d*\.?\d+)", page.description):
        return pixel_size_from_file(float(aperio[1]), float(aperio[1]))
    unit_name = (tiff.imagej_metadata or {}).get("unit", getattr(page.resolutionunit, "name", ""))
    unit = MICRONS_PER_UNIT.get(str(unit_name).lower(), 0)
    across, down = page.resolution
    return pixel_size_from_file(unit / across, unit / down) if across and down else None
