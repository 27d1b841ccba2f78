"""Finds the files that the user means."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, count
from pathlib import Path

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.files.images import IMAGE_SUFFIXES
from napari_histonuclei.files.slide_parts import dicom_slides

PROJECT_SUFFIX = ".histonuclei"
OUTPUT_ENDINGS = (".labels", ".classes", ".overlay", ".stages")


def is_folder(path: Path) -> bool:
    """An OME-Zarr is one image, not a folder of them."""
    return path.is_dir() and path.suffix.lower() != ".zarr"


def list_files(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """A folder's visible files with one of the suffixes, in any letter case."""
    return [path for path in _visible(folder) if path.suffix.lower() in suffixes]


def _visible(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise HistonucleiError(f"{folder}: no such folder.")
    with reading(folder, "a folder"):
        return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def images_in(folder: Path, deep: bool = False) -> list[Path]:
    """The folder's images, our own outputs aside; if it has none, or is `deep`, its subfolders' too."""
    found = list_files(folder, IMAGE_SUFFIXES)
    images = [path for path in found if not path.stem.endswith(OUTPUT_ENDINGS)]
    if dicom := [path for path in images if path.suffix.lower() == ".dcm"]:
        firsts = [files[0] for files in dicom_slides(dicom)] or dicom[:1]
        images = sorted(set(images) - set(dicom)) + firsts
    if deep or not images:
        images += [image for child in subfolders(folder) for image in images_in(child, deep)]
    return images


def subfolders(folder: Path) -> list[Path]:
    """Less those that are hidden, are ours, or are part of a slide."""
    return [
        path
        for path in _visible(folder)
        if is_folder(path)
        and path.suffix not in OUTPUT_ENDINGS
        and not any(path.glob("Slidedat.ini"))
    ]


def expand_inputs(inputs: Iterable[Path]) -> list[Path]:
    """Replace folders by their images. An empty folder stays, to be reported in its turn."""
    found = [image for path in inputs for image in _images_of(path)]
    return list({path.resolve(): path for path in found}.values())


def passed_over(inputs: Sequence[Path]) -> dict[Path, str]:
    """The subfolders whose images `expand_inputs` leaves out, each with what to tell the user."""
    images = expand_inputs(inputs)
    taken, notes = {image.resolve() for image in images}, {}
    for parent in dict.fromkeys(image.parent for image in images if image not in inputs):
        for folder in subfolders(parent):
            with suppress(HistonucleiError):  # such as a drive's own, which nobody may list
                if any(image.resolve() not in taken for image in images_in(folder)):
                    notes[folder] = (
                        f"{folder}: its images were passed over, because the folder above it "
                        "holds images too. To include them, run this folder as well."
                    )
    return notes


def files_by_name(folder: Path, suffixes: Iterable[str]) -> dict[str, Path]:
    """A folder's files under the lower-case name of the image that each belongs to.

    `NAME.labels.tif` belongs to NAME, and goes before a `NAME.tif`.
    """
    paths = sorted(list_files(folder, suffixes), key=lambda path: path.stem.endswith(".labels"))
    return {owner_name(path): path for path in paths}


def owner_name(path: Path) -> str:
    return path.stem.removesuffix(".labels").casefold()


def distinct_names(images: Sequence[Path]) -> list[str]:
    """Each image's stem, after as many of its folders as tell it from namesakes in other folders."""
    places = [(*_folders(image), image.stem) for image in images]
    namesakes: dict[str, set[tuple[str, ...]]] = {}
    for place in places:
        namesakes.setdefault(place[-1].casefold(), set()).add(place[:-1])
    depths = {
        stem: next(n for n in count() if len({f[::-1][:n] for f in folders}) == len(folders))
        for stem, folders in namesakes.items()
    }
    return ["_".join(place[-1 - depths[place[-1].casefold()] :]) for place in places]


def relative_path(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.resolve().as_posix()


def _folders(image: Path) -> tuple[str, ...]:
    return image.parent.resolve().parts[1:]


class Partners:
    """The files in a folder that belong to images, such as their masks or regions."""

    def __init__(self, folder: Path, suffixes: Iterable[str]) -> None:
        self.folder, self._files_in = folder, cache(partial(files_by_name, suffixes=suffixes))

    def of(self, image: Path, name: str, ending: str = "") -> Path | None:
        """Under `name`; or else under its stem, in subfolders that are named like the image's."""
        parts = _folders(image)
        mirrors = (self.folder.joinpath(*parts[start:]) for start in range(len(parts)))
        others = (f for f in mirrors if f.is_dir() and f.resolve() != image.parent.resolve())
        places = chain([(self.folder, name)], ((folder, image.stem) for folder in others))
        found = (self._files_in(folder).get((stem + ending).casefold()) for folder, stem in places)
        return next(filter(None, found), None)


def _images_of(path: Path) -> list[Path]:
    return (images_in(path) if is_folder(path) else []) or [path]
