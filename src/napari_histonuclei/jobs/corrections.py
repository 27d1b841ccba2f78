"""The project that holds the user's corrections to one result of a batch."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_histonuclei.core.labels import only
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.regions import Regions
from napari_histonuclei.correction.rerun import rerun_tile
from napari_histonuclei.correction.work import Work
from napari_histonuclei.files.images import open_image
from napari_histonuclei.project.project import ImageLost, Project, is_made_on, open_project
from napari_histonuclei.segmentation.tiles import Candidates


def open_corrections(path: Path, image_path: Path, pixel_size: float | None) -> Project:
    """`pixel_size` overrides the project's."""
    if not is_made_on(path, image_path):
        raise ImageLost(
            f"{path}: these corrections were made on another image than {image_path}. Move them away."
        )
    project = open_project(path, open_image(image_path))
    return replace(project, image=project.image.with_pixel_size(pixel_size))


def rerun_project(project: Project, tiles: Iterable[Candidates], regions: Regions | None) -> None:
    """Lay the tiles' nuclei under the project's corrections."""
    work = Work(project.state)
    for tile in tiles:
        rerun_tile(work, tile, project.settings, regions, gesture="run")


def nuclei_within(project: Project, regions: Regions | None) -> Nuclei:
    """Those that the regions allow, with the user's own classes. The project keeps the rest."""
    labels = project.state.labels
    if regions:
        extents = labels.extents()
        labels = labels.mapped(partial(only, ids=extents.ids[regions.allow(extents.centroids)]))
    return Nuclei(labels, classes=project.state.classes)
