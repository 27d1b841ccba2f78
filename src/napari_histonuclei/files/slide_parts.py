"""The files that make up a slide, where it is more than one."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

type Stamp = tuple[Path, int, int]  # a file, its size and when it was last changed


def stamps_of(image: Path) -> list[Stamp]:
    """They change whenever any file of the image does."""
    image = image.resolve()
    parts: Iterable[Path] = []
    if image.is_dir():  # an OME-Zarr
        parts = image.rglob("*")
    elif image.suffix.lower() == ".mrxs":
        parts = image.with_suffix("").glob("*")
    elif image.suffix.lower() == ".dcm":
        slides = dicom_slides(image.parent.glob("*.[dD][cC][mM]"))
        parts = next((files for files in slides if image in files), [])
    return _stamps({image, *parts})


def dicom_slides(paths: Iterable[Path]) -> list[list[Path]]:
    """The files of each series. Any of them opens its slide."""
    return _by_series(tuple(_stamps(paths)))


def _stamps(paths: Iterable[Path]) -> list[Stamp]:
    """Less the notes that a Mac leaves in any folder that it shows."""
    files = (p for p in sorted(paths) if p.is_file() and not p.name.startswith((".DS_Store", "._")))
    return [(path, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]


@lru_cache(maxsize=8)  # OpenSlide reads through the whole folder to open each file
def _by_series(stamps: tuple[Stamp, ...]) -> list[list[Path]]:
    import openslide

    slides: dict[str | Path, list[Path]] = {}
    for path in filter(openslide.OpenSlide.detect_format, (stamp[0] for stamp in stamps)):
        series: str | Path = path  # a damaged one stands alone, to be reported in its turn
        with suppress(openslide.OpenSlideError), openslide.OpenSlide(path) as slide:
            series = slide.properties.get("dicom.SeriesInstanceUID", path)
        slides.setdefault(series, []).append(path)
    return list(slides.values())
