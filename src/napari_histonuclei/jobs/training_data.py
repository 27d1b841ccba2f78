"""Finds what a folder of training data holds."""

from collections.abc import Iterable
from pathlib import Path

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.inputs import (
    PROJECT_SUFFIX,
    Partners,
    distinct_names,
    images_in,
    list_files,
    subfolders,
)


def projects_in(data: Path) -> list[Path]:
    return [data] if data.is_file() else list_files(data, [PROJECT_SUFFIX])


def subfolder(data: Path, *names: str) -> Path:
    """The first of these that exists, in any letter case."""
    existing = {folder.name.casefold(): folder for folder in subfolders(data)}
    for name in names:
        if name in existing:
            return existing[name]
    raise HistonucleiError(f"{data}: it holds no projects, and no folder {' or '.join(names)}.")


def training_images(data: Path) -> list[Path]:
    folder = subfolder(data, "images")
    if not (images := images_in(folder, deep=True)):
        raise HistonucleiError(f"{folder}: it holds no images.")
    return images


def partners(images: list[Path], folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """For each image, the folder's file of its name, or of its name and `_mask`."""
    files = Partners(folder, suffixes)
    owners: dict[Path, Path] = {}
    for image, name in zip(images, distinct_names(images), strict=True):
        if not (partner := files.of(image, name) or files.of(image, name, "_mask")):
            raise HistonucleiError(f"{image}: its file {name} in {folder} is missing.")
        # Two copies of a picture, as a TIFF and a JPEG, would lie on both sides of a fold.
        if owners.setdefault(partner, image) != image:
            raise HistonucleiError(
                f"{partner}: it fits both {owners[partner].name} and {image.name}. "
                "Keep one of those images."
            )
    return list(owners)


def require_same_size(
    path: Path, shape: tuple[int, ...], image: Path, image_shape: tuple[int, int]
) -> None:
    if shape != image_shape:
        raise HistonucleiError(
            f"{path}: it is {shape[1]} × {shape[0]} pixels, "
            f"but {image.name} is {image_shape[1]} × {image_shape[0]}."
        )
