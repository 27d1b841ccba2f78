"""Opens image files, and writes pictures."""

from os import PathLike
from pathlib import Path

import numpy as np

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


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (b"II", b"MM")


def read_plane(path: Path, indices: bool = False) -> tuple[np.ndarray, PixelSize | None]:
    """A file's one plane at its stored depth. `indices` leaves a palette unapplied."""
    if _is_tiff(path):
        from napari_histonuclei.files.tiff import read_tiff

        return read_tiff(path, indices)
    return _read_picture(path, indices)


def _read_picture(path: Path, indices: bool) -> tuple[np.ndarray, PixelSize | None]:
    import PIL.Image

    PIL.Image.MAX_IMAGE_PIXELS = None  # check_shape holds our own, higher limit
    try:
        picture = PIL.Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except PIL.UnidentifiedImageError as error:
        raise HistonucleiError("not a PNG, JPEG, BMP, TIFF or slide.") from error
    with picture:
        check_shape((picture.height, picture.width))
        if picture.format == "PNG" and getattr(picture, "is_animated", False):
            raise HistonucleiError("it is a stack of frames. Export one of them.")
        across, down = picture.info.get("dpi", (0, 0))
        size = (
            pixel_size_from_file(MICRONS_PER_INCH / across, MICRONS_PER_INCH / down)
            if across and down
            else None
        )
        if picture.mode == "L" or (indices and picture.mode in ("P", "1")):
            return np.array(picture), size
        if picture.format == "PNG":  # Pillow would drop the low half of 16-bit colour
            import imagecodecs

            return imagecodecs.png_decode(path.read_bytes()), size
        return np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB")), size


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write 8-bit grey or RGB pixels as a PNG."""
    import PIL.Image

    with atomic_file(path) as file:
        PIL.Image.fromarray(pixels).save(file, "PNG", compress_level=1)
