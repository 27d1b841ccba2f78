"""Opens a batch's result for one image, to be looked at and corrected."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from napari_histonuclei.classification.pixels.predict import class_regions
from napari_histonuclei.core.chunked import ChunkedLabels, Labels
from napari_histonuclei.core.errors import reading
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.regions import Regions
from napari_histonuclei.correction.work import State
from napari_histonuclei.files.annotations import with_file_regions
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import PROJECT_SUFFIX
from napari_histonuclei.files.labels import read_labels
from napari_histonuclei.files.tables import FORMULA
from napari_histonuclei.jobs.batch import Outcome
from napari_histonuclei.jobs.corrections import open_corrections
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.project.project import Project


def project_path(out: Path, outcome: Outcome) -> Path:
    """Where corrections to a result are kept. A later run reads them from there."""
    return out / f"{outcome.name}{PROJECT_SUFFIX}"


def open_result(out: Path, outcome: Outcome, plan: Plan) -> tuple[Project, Labels | None]:
    """The nuclei as a project, and the tissue classes if there are any."""

    def labels(kind: str) -> Labels | None:
        paths = (out / f"{outcome.name}.{kind}{suffix}" for suffix in (".tif", ".zarr"))
        return next((read_labels(path) for path in paths if path.exists()), None)

    if project_path(out, outcome).exists():
        project = open_corrections(project_path(out, outcome), outcome.image, plan.pixel_size)
    else:
        image, nuclei = open_image(outcome.image, plan.pixel_size), labels("labels")
        project = Project(
            image,
            State.of(Nuclei(ChunkedLabels(image.shape) if nuclei is None else nuclei)),
            plan.settings,
        )
    if regions_file := plan.companions(outcome.image, outcome.name)[0]:
        project = replace(
            project, regions=with_file_regions(project.regions, regions_file, project.image.shape)
        )
    table = out / f"{outcome.name}.nuclei.csv"
    if "nuclei" in plan.models and table.exists():
        with reading(table, "a table"):
            rows = pd.read_csv(
                table, usecols=["label", "class"], dtype={"class": str}, na_filter=False
            )
        plain = {
            name: name[1:] if name[:1] == "'" and FORMULA.match(name[1:]) else name
            for name in rows["class"].unique()
        }
        project.state.class_names = project.state.class_names or list(
            plan.models["nuclei"].about.classes_by_colour
        )
        project.state.predicted = dict(
            zip(rows["label"].tolist(), rows["class"].map(plain), strict=True)
        )
    tissue = labels("classes") if "pixels" in plan.models else None
    regions = [region for region in project.regions if not region.predicted]
    if plan.outlines and project.gaps is None:
        project = replace(project, gaps=Regions(list(regions), project.image.shape).gaps_after())
    if tissue is not None and plan.outlines:  # or the dock's figures would not be the run's
        about = plan.models["pixels"].about
        names = dict(zip(about.class_values, about.classes, strict=True))
        regions += class_regions(tissue, names, plan.within)
    return replace(project, regions=regions), tissue


def departs_from(regions_file: Path, project: Project) -> bool:
    """Whether the user changed regions that the batch will take from its file again."""
    shape = project.image.shape
    own, used = (
        Regions(members, shape)
        for members in (project.regions, with_file_regions(project.regions, regions_file, shape))
    )
    return own.meets(used.gaps_after()) or used.meets(own.gaps_after())
