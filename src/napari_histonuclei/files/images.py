"""Opens image files, and writes pictures."""

from contextlib import suppress
from os import PathLike
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from napari_histonuclei.core.colour import to_rgb8, white_level
from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.image import Image, check_shape
from napari_histonuclei.core.pixel_size import PixelSize, pixel_size_from_file
from napari_histonuclei.files.atomic import atomic_file

SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".mrxs", ".bif", ".dcm", ".vms", ".svslide", ".zarr")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".btf", *SLIDE_SUFFIXES)
MICRONS_PER_INCH = 25_400


def open_image(path: str | PathLike[str], pixel_size: float | None = None) -> Image:
    """Open an image, or a slide lazily. `pixel_size`, in µm, overrides the file's."""
    path = Path(path)
    with reading(path, "an image"):
        image = None
        if path.suffix.lower() in SLIDE_SUFFIXES or path.is_dir() or _is_tiff(path):
            from napari_histonuclei.files.slides import open_slide

            image = open_slide(path)
        if image is None:
            pixels, found_size = read_plane(path)
            image = Image([to_rgb8(pixels, white_level(pixels))], path.stem, found_size, path)
    return image.with_pixel_size(pixel_size)


def stated_pixel_size(path: Path) -> PixelSize | None:
    """What the header of a file that another reader opened says, if we can read it."""
    with suppress(HistonucleiError), reading(path, "an image"):
        if _is_tiff(path):
            from napari_histonuclei.files.tiff import read_tiff_pixel_size

            return read_tiff_pixel_size(path)
        with _open_picture(path) as picture:
            return _picture_pixel_size(picture)
    return None


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (b"II", b"MM")


def read_plane(path: Path, indices: bool = False) -> tuple[np.ndarray, PixelSize | None]:
    """A file's one plane at its stored depth. `indices` leaves a palette unapplied."""
    if _is_tiff(path):
        from napari_histonuclei.files.tiff import read_tiff

        return read_tiff(path, indices)
    return _read_picture(path, indices)


def _open_picture(path: Path) -> PIL.Image.Image:
    PIL.Image.MAX_IMAGE_PIXELS = None  # check_shape holds our own, higher limit
    try:
        return PIL.Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except PIL.UnidentifiedImageError as error:
        raise HistonucleiError("not a PNG, JPEG, BMP, TIFF or slide.") from error


def _picture_pixel_size(picture: PIL.Image.Image) -> PixelSize | None:
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    return (
        pixel_size_from_file(MICRONS_PER_INCH / across, MICRONS_PER_INCH / down)
        if across and down
        else None
    )


def _read_picture(path: Path, indices: bool) -> tuple[np.ndarray, PixelSize | None]:
    with _open_picture(path) as picture:
        check_shape((picture.height, picture.width))
        if picture.format == "PNG" and getattr(picture, "is_animated", False):
            raise HistonucleiError("it is a stack of frames. Export one of them.")
        size = _picture_pixel_size(picture)
        if picture.mode == "L" or (indices and _holds_indices(picture)):
            return np.array(picture), size
        if picture.format == "PNG":  # Pillow would drop the low half of 16-bit colour
            return imagecodecs.png_decode(path.read_bytes()), size
        return np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB")), size


def _holds_indices(picture: PIL.Image.Image) -> bool:
    """A program that shrinks files lists the greys that are used in any order, and means the greys."""
    if picture.mode != "P":
        return picture.mode == "1"
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    return bool(len(palette) == 256 or np.ptp(palette, axis=1).any() or not palette[0].any())


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write 8-bit grey or RGB pixels as a PNG."""
    with atomic_file(path) as file:
        PIL.Image.fromarray(pixels).save(file, "PNG", compress_level=1)
