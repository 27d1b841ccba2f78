"""A project: everything that the user has done to one image, in one zip file of plain parts."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import tifffile
from shapely.geometry import mapping, shape

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import MAX_SLIDE_PIXELS, Image, check_shape
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.regions import Region
from napari_histonuclei.correction.work import State
from napari_histonuclei.files.archive import open_archive, write_archive
from napari_histonuclei.files.documents import format_document, parse_document
from napari_histonuclei.files.fingerprint import fingerprint
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import relative_path
from napari_histonuclei.files.label_zarr import array_files, array_from_files
from napari_histonuclei.files.polygons import valid_area
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import Patch, StageEdits

VERSION = 2
IDS_PER_PART = 20_000  # JSON lets no other thread run, so one part would freeze the window
BY_ID = {"corrected": bool, "classes": str, "predicted": str, "confidence": float}


class ImageLost(HistonucleiError):
    """The project is sound, but its image has moved or changed."""


@dataclass(frozen=True, eq=False)
class Project:
    """`scribbles` are the user's strokes for a pixel classifier: 1 is the first of its classes.

    Nuclei that were imported have an `import_name`, and no run replaces them. An autosave's `home`
    is the file in which its work belongs, if there is one. `gaps` is where no run has outlined, if known.
    """

    image: Image
    state: State
    settings: Settings = field(default_factory=Settings)
    regions: list[Region] = field(default_factory=list)
    stage_edits: StageEdits = field(default_factory=StageEdits)
    scribbles: ChunkedLabels | None = None
    scribble_classes: list[str] = field(default_factory=list)
    import_name: str | None = None
    home: str | None = None
    gaps: shapely.Geometry | None = None

    @property
    def nuclei(self) -> Nuclei:
        labels = self.state.labels if self.image.is_slide else np.asarray(self.state.labels)
        return Nuclei(
            labels,
            self.image.pixel_size,
            self.state.confidence,
            self.state.all_classes,
            self.state.guessed,
        )


def save_project(path: str | os.PathLike[str], project: Project) -> None:
    write_archive(Path(path), _parts(Path(path), project))


def _parts(path: Path, project: Project) -> Iterator[tuple[str, bytes]]:
    image, edits = project.image, project.stage_edits
    index = {
        "image": {"name": image.name, "shape": image.shape, **_reference(image, path)},
        "pixel_size": image.pixel_size and asdict(image.pixel_size),
        "settings": project.settings.model_dump(mode="json"),
        "nucleus_classes": project.state.class_names,
        "scribble_classes": project.scribble_classes,
        "import_name": project.import_name,
    } | ({"home": project.home} if project.home else {})
    index |= {} if project.gaps is None else {"gaps": mapping(project.gaps)}
    yield "project.json", format_document(index, VERSION).encode()
    by_id = {part: iter(getattr(project.state, part).items()) for part in BY_ID}
    for number in count(1):
        share = {part: dict(islice(entries, IDS_PER_PART)) for part, entries in by_id.items()}
        if number > 1 and not any(share.values()):
            break
        yield f"nuclei{f'-{number}' * (number > 1)}.json", json.dumps(share).encode()
    documents = {
        "regions": [{**vars(r), "geometry": mapping(r.geometry)} for r in project.regions],
        "stage_edits": {
            "added": sorted(edits.added),
            "deleted": sorted(edits.deleted),
            "patches": [[patch.pixels.tolist(), patch.is_region] for patch in edits.patches],
            "step": edits.grid and edits.grid.step,
        },
    }
    yield from ((f"{name}.json", json.dumps(value).encode()) for name, value in documents.items())
    planes = {"labels": project.state.labels, "removed": project.state.removed}
    for plane, labels in (
        planes | {"scribbles": project.scribbles or ChunkedLabels(image.shape)}
    ).items():
        yield from ((f"{plane}.zarr/{name}", content) for name, content in array_files(labels))
    if image.path is None and not image.is_slide:  # there is no file to refer to
        buffer = io.BytesIO()
        tifffile.imwrite(buffer, image.read(), photometric="rgb", compression="zstd")
        yield "image.tif", buffer.getvalue()


def _reference(image: Image, project_path: Path) -> dict[str, Any]:
    if image.path is None:
        return {}
    source = image.path.resolve()
    relative = relative_path(source, project_path.resolve().parent)
    reference = {"path": str(source), "relative_path": relative}
    with suppress(OSError):  # losing the image must not stop the work from being saved
        reference["fingerprint"] = fingerprint(source)
    return reference


def image_name(path: Path) -> str:
    with open_archive(path, "a project", "project.json") as archive:
        return str(parse_document(archive.read("project.json"), VERSION)["image"]["name"])


def is_made_on(path: Path, image_path: Path) -> bool:
    with open_archive(path, "a project", "project.json") as archive:
        stated = parse_document(archive.read("project.json"), VERSION)["image"].get("fingerprint")
    return stated in (None, fingerprint(image_path))


def open_project(path: str | os.PathLike[str], image: Image | None = None) -> Project:
    """Reopen a project. Pass `image` where its own has moved or changed."""
    path = Path(path)
    with open_archive(path, "a project", "project.json") as archive:
        index = parse_document(archive.read("project.json"), VERSION)
        reference = index["image"]
        size = int(reference["shape"][0]), int(reference["shape"][1])
        check_shape(size, MAX_SLIDE_PIXELS)
        pixel_size = index["pixel_size"] and PixelSize(**index["pixel_size"])
        regions, edits = (json.loads(archive.read(f"{n}.json")) for n in ("regions", "stage_edits"))
        labels, removed, scribbles = (
            _plane(archive, n, size) for n in ("labels", "removed", "scribbles")
        )
        by_id = _read_by_id(archive)
        contents = (
            State(
                labels, removed, **by_id, class_names=[*map(str, index.get("nucleus_classes", ()))]
            ),
            Settings.parse(index["settings"]),
            [Region(**r | {"geometry": valid_area(shape(r["geometry"]))}) for r in regions],
            _stage_edits(edits, pixel_size),
            scribbles,
            [str(name) for name in index["scribble_classes"]],
            index.get("import_name") and str(index["import_name"]),
            index.get("home") and str(index["home"]),
            valid_area(shape(index["gaps"])) if "gaps" in index else None,
        )
        if image is None and "image.tif" in archive.namelist():
            image = Image(
                [tifffile.imread(io.BytesIO(archive.read("image.tif")))], reference["name"]
            )
        places = [
            path.parent / reference[key] for key in ("relative_path", "path") if key in reference
        ]
    image = image or _find_image(path, places, reference)
    if image.shape != size:
        raise ImageLost(
            f"{path}: it was made on an image of {size[1]} × {size[0]} pixels, but {image.title} "
            f"is {image.shape[1]} × {image.shape[0]}."
        )
    return Project(replace(image, pixel_size=pixel_size), *contents)


def _read_by_id(archive: zipfile.ZipFile) -> dict[str, Any]:
    by_id: dict[str, Any] = {part: {} for part in BY_ID}
    for name in ("nuclei.json", *(n for n in archive.namelist() if n.startswith("nuclei-"))):
        share = json.loads(archive.read(name))
        for part, kind in BY_ID.items():
            by_id[part].update((int(label), kind(value)) for label, value in share[part].items())
    return by_id


def _stage_edits(stored: dict[str, Any], pixel_size: PixelSize | None) -> StageEdits:
    """Version 1 states no step: its edits are on the grid of its pixel size."""
    usual = Grid.for_pixel_size(pixel_size.um) if pixel_size else None
    return StageEdits(
        frozenset((float(y), float(x)) for y, x in stored["added"]),
        frozenset((float(y), float(x)) for y, x in stored["deleted"]),
        tuple(Patch(np.array(p, int).reshape(-1, 2), kind) for p, kind in stored["patches"]),
        Grid(int(stored["step"])) if stored.get("step") else usual,
    )


def _plane(archive: zipfile.ZipFile, name: str, size: tuple[int, int]) -> ChunkedLabels:
    folder = f"{name}.zarr/"
    archive.getinfo(f"{folder}zarr.json")
    names = (part for part in archive.namelist() if part.startswith(folder))
    return array_from_files(
        size, ((part.removeprefix(folder), archive.read(part)) for part in names)
    )


def _find_image(path: Path, places: list[Path], reference: dict[str, Any]) -> Image:
    """Look where it was, relative to the project and absolutely, and then beside the project."""
    existing = [p for p in (*places, *(path.parent / p.name for p in places)) if p.exists()]
    for place in existing:
        if reference.get("fingerprint") in (None, fingerprint(place)):
            return open_image(place.resolve())
    if existing:
        raise ImageLost(
            f"{path}: its image {existing[0].resolve()} has changed since it was saved."
        )
    raise ImageLost(
        f"{path}: its image {reference.get('path', reference['name'])} is no longer there."
    )
