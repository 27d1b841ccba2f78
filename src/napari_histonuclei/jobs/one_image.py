"""Carries out a plan on one image or slide, and writes its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress, portion
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.inputs import PROJECT_SUFFIX
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.shelf import Arrays, Shelf
from napari_histonuclei.jobs.streamed_table import StreamedTable
from napari_histonuclei.measurement.summary import EVERYTHING, summarise
from napari_histonuclei.measurement.table import to_table
from napari_histonuclei.measurement.units import in_units
from napari_histonuclei.segmentation.outline import Outliner
from napari_histonuclei.segmentation.tiles import Candidates

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Region, Regions
    from napari_histonuclei.project.project import Project


@dataclass
class ImageJob:
    """`output` gives the path for an ending such as ".nuclei.csv". `tiles` keeps a slide's progress.

    With a `project`, the user's corrections in it are carried into the results.
    """

    image: Image
    plan: Plan
    output: Callable[[str], Path]
    written: Callable[[Path], None]
    tiles: Path | None
    workers: Workers
    project: Project | None = None
    is_outlined: bool = False  # the project already holds this plan's nuclei
    summary: dict[str, Any] = field(default_factory=dict)
    prediction: dict[str, Any] = field(default_factory=dict)

    def run(self, regions_file: Path | None, labels_file: Path | None, progress: Progress) -> None:
        models = self.plan.models
        outlines = self.plan.always_outline or "nuclei" in models
        wanted = {
            "images": "images" in models,
            "pixels": "pixels" in models,
            "outline": outlines,
            "table": outlines,
        }
        steps = [name for name, is_wanted in wanted.items() if is_wanted]
        bars = {
            name: portion(progress, n / len(steps), (n + 1) / len(steps))
            for n, name in enumerate(steps)
        }
        members: list[Region] = (
            [r for r in self.project.regions if not r.predicted] if self.project else []
        )
        if regions_file and not members:
            from napari_histonuclei.files.annotations import read_regions

            members = list(read_regions(regions_file, self.image.shape).members)
        if "images" in models:
            self._classify_image(bars["images"])
        if "pixels" in models:
            members += self._classify_pixels(outlines, bars["pixels"])
        if outlines:
            regions = None
            if members:
                from napari_histonuclei.core.regions import Regions

                regions = Regions(members, self.image.shape)
            self._report(
                self._nuclei(labels_file, regions, bars["outline"]), regions, bars["table"]
            )

    def _write(self, ending: str, writer: Callable[..., None], *contents: Any) -> None:
        writer(self.output(ending), *contents)
        self.written(self.output(ending))

    @property
    def _labels_suffix(self) -> str:
        return ".zarr" if self.image.is_slide else ".tif"

    def _classify_image(self, progress: Progress) -> None:
        from napari_histonuclei.classification.images.predict import classify_image

        result = classify_image(self.plan.models["images"], self.image, self.workers, progress)
        odds = {f"probability_{name}": value for name, value in result.probabilities.items()}
        self.prediction = {"class": result.class_name, **odds}
        self.summary |= self.prediction

    def _classify_pixels(self, as_regions: bool, progress: Progress) -> list[Region]:
        from napari_histonuclei.classification.pixels.predict import classify_pixels

        result = classify_pixels(self.plan.models["pixels"], self.image, self.workers, progress)
        self._write(
            f".classes{self._labels_suffix}", write_labels, result.mask, self.image.known_um
        )
        areas = {f"{name}_area_mpx": area / 1e6 for name, area in result.areas_px2.items()}
        self.summary |= in_units(areas, self.image.known_um)
        return result.regions(self.plan.within) if as_regions else []

    def _nuclei(
        self, labels_file: Path | None, regions: Regions | None, progress: Progress
    ) -> Nuclei:
        if labels_file:
            from napari_histonuclei.files.annotations import read_nuclei

            return Nuclei(read_nuclei(labels_file, self.image.shape).labels, self.image.pixel_size)
        settings, model = self.plan.settings, self.plan.models.get("nuclei")
        edits = self.project.stage_edits if self.project else None
        outliner = Outliner.prepare(self.image, settings, edits, model.network if model else None)
        folder = self.tiles and self.tiles / "outlines"
        tiles = [] if self.project and self.is_outlined else outliner.tiles(regions=regions)
        shelf = Shelf(folder, partial(_outline, outliner), tiles, self.workers, progress)
        found = map(Candidates.from_arrays, shelf)
        if self.project is None:
            nuclei = outliner.assemble(found, settings, regions)
        else:
            from napari_histonuclei.correction.rerun import rerun_tile
            from napari_histonuclei.correction.work import Work
            from napari_histonuclei.project.project import save_project

            work = Work(self.project.state)
            for tile in found:
                rerun_tile(work, tile, settings, regions, gesture="run")
            if tiles:
                save_project(self.output(PROJECT_SUFFIX), replace(self.project, settings=settings))
            nuclei = replace(
                self.project.nuclei, pixel_size=outliner.pixel_size, classes=work.state.classes
            )
        self._write(
            f".labels{self._labels_suffix}", write_labels, nuclei.labels, self.image.known_um
        )
        if self.plan.save_stages:
            from napari_histonuclei.jobs.stage_pictures import save_stage_pictures

            save_stage_pictures(
                self.output(".stages"), self.image, outliner.pixel_size, settings, nuclei.labels
            )
        return nuclei

    def _report(self, nuclei: Nuclei, regions: Regions | None, progress: Progress) -> None:
        """Measure, classify, and write the tables."""
        image, model = self.image, self.plan.models.get("nuclei")
        folder, chromatin = self.tiles and self.tiles / "table", self.plan.settings.stages.chromatin
        measuring = portion(progress, 0, 0.5 if model else 0.95)
        table = StreamedTable(image, nuclei.labels, chromatin, folder, self.workers, measuring)
        classes = nuclei.classes
        if model:
            from napari_histonuclei.classification.nuclei.predict import classify_parts

            total, rest = len(table.brief["label"]), portion(progress, 0.5, 0.95)
            classes = classify_parts(model, image, table, total, self.workers, rest) | classes

        def parts() -> Iterator[pd.DataFrame]:
            return (to_table(part, image.known_um, classes, regions, bool(model)) for part in table)

        self._write(".nuclei.csv", write_table, parts())
        if self.plan.geojson:
            from napari_histonuclei.files.geojson import (
                nucleus_features,
                region_feature,
                write_geojson,
            )

            drawn = map(region_feature, regions.members if regions else ())
            self._write(
                ".geojson",
                write_geojson,
                image.shape,
                nucleus_features(nuclei.labels, classes, parts()),
                drawn,
            )
        figures = summarise(
            to_table(table.brief, image.known_um, classes, regions),
            image.shape,
            image.known_um,
            regions,
        )
        if len(figures) > 1:
            self._write(".summary.csv", write_table, figures)
        size, whole = nuclei.pixel_size, figures[figures["region"] == EVERYTHING].to_dict("records")
        self.summary = {
            "pixel_size_um": image.known_um,
            "pixel_size_source": size and size.source,
            "magnification": size and round(size.magnification),
            **{name: value for name, value in whole[0].items() if name not in ("region", "class")},
            **{f"nuclei_{row['class']}": row["nuclei"] for row in whole[1:]},
            **self.summary,
        }


def _outline(outliner: Outliner, tile: Window) -> Arrays:
    return outliner(tile).to_arrays()
