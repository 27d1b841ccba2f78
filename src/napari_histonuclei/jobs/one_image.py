"""Carries out a plan on one image or slide, and writes its results.

What only some plans need is imported where it is used, so that a plain run starts quickly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress, portion, tracked
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.fingerprint import fingerprint
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import PROJECT_SUFFIX
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.files.shelf import Arrays, Shelf
from napari_histonuclei.files.spill import spilled_labels
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.files.trial_read import require_no_crash
from napari_histonuclei.jobs.ledger import Entry, Ledger
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.streamed_table import StreamedTable
from napari_histonuclei.measurement.summary import EVERYTHING, Summary
from napari_histonuclei.measurement.table import to_table
from napari_histonuclei.measurement.units import in_units
from napari_histonuclei.segmentation.outline import Outliner, paint
from napari_histonuclei.segmentation.tiles import Candidates

if TYPE_CHECKING:
    from napari_histonuclei.project.project import Project

TISSUE_AREA = "area_of_"
IN_REVIEW = "review:"  # before the mark of outlines that were not made with the batch's settings


@dataclass
class ImageJob:
    """The user's corrections, in a project beside the results, are carried into them."""

    path: Path
    plan: Plan
    ledger: Ledger
    entry: Entry
    workers: Workers
    as_corrected: bool

    @cached_property
    def project(self) -> Project | None:
        if not self._project_path.exists():
            return None
        from napari_histonuclei.jobs.corrections import open_corrections

        return open_corrections(self._project_path, self.path, self.plan.pixel_size)

    @cached_property
    def image(self) -> Image:
        return self.project.image if self.project else open_image(self.path, self.plan.pixel_size)

    def run(self, progress: Progress) -> bool:
        """Returns whether there was anything to do."""
        with reading(self.path, "an image"):
            self.path.stat()
        if self.ledger.is_finished(self.entry, self._signature):
            return False
        if self.ledger.was_killed(self.entry):  # perhaps by this very file
            require_no_crash(self.path, progress)
        with self.ledger.working_on(self.entry):
            self._carry_out(progress)
        return True

    def _carry_out(self, progress: Progress) -> None:
        plan, entry = self.plan, self.entry
        regions_file, labels_file = plan.companions(self.path, entry.name)
        if plan.outlines and not labels_file:
            self.ledger.protect(entry, f".labels{self._suffix}")
        if plan.outlines and plan.geojson:
            self.ledger.protect(entry, ".geojson")
        members = self._drawn_regions(regions_file)
        drawn = Regions(list(members), self.image.shape)
        gaps = self.project.gaps if self.project and self.as_corrected and plan.outlines else None
        if gaps is not None and drawn.meets(gaps):  # its densities would be too low
            raise HistonucleiError(
                f"{self.path}: its regions now take in a part that is not outlined. "
                "Run the Segment dock and save again, or run the batch."
            )
        mark = fingerprint(self.path)
        # It is opened first, so that a file that has gone bad costs no results.
        if self.image and entry.source_fingerprint not in ("", mark):
            self._withdraw(*(name.removeprefix(entry.name) for name in entry.outputs))
            entry.summary, entry.prediction, entry.tools = {}, {}, {}
        if plan.outlines:  # only what models said of the whole image still holds
            entry.tools.pop("nuclei", None)
            entry.summary = entry.prediction | {
                key: value for key, value in entry.summary.items() if key.startswith(TISSUE_AREA)
            }
        entry.signature, entry.source_fingerprint = "", mark
        entry.outputs = {
            n: mark for n, mark in entry.outputs.items() if (self.ledger.out / n).exists()
        }

        steps: list[str] = [kind for kind in ("images", "pixels") if kind in plan.models]
        steps += ["outline", "table"] * plan.outlines
        bars = {
            name: portion(progress, n / len(steps), (n + 1) / len(steps))
            for n, name in enumerate(steps)
        }
        if "images" in bars:
            self._classify_image(bars["images"])
        if "pixels" in bars:
            members += self._classify_pixels(bars["pixels"])
        if plan.outlines:
            regions = Regions(members, self.image.shape) if members else None
            nuclei = (
                self._given_nuclei(labels_file)
                if labels_file
                else self._outline(regions, bars["outline"])
            )
            self._report(nuclei, regions, bars["table"])
            if self.project and not (labels_file or self.as_corrected):
                self._save(replace(self.project, gaps=drawn.gaps_after(self.project.gaps)))
        entry.signature, entry.tools = self._signature, entry.tools | self._tools
        self.ledger.record(entry)
        self.ledger.tiles_folder(entry, None)

    @property
    def _project_path(self) -> Path:
        return self.ledger.path_of(self.entry, PROJECT_SUFFIX)

    @property
    def _tools(self) -> dict[str, str]:
        """In review, the user may have outlined the image again with other settings."""
        tools, planned = dict(self.plan.tools), self.plan.settings
        if self.project and self.as_corrected and self.plan.outlines:
            used = self.project.settings
            if used.method != "stages":
                used = used.changed(stages=planned.stages)
            if used != planned:
                tools["outlines"] = IN_REVIEW + tools["outlines"]
        return tools

    @property
    def _suffix(self) -> str:
        return ".zarr" if self.image.is_slide else ".tif"

    @cached_property
    def _inputs(self) -> str:
        """Taken once, so that a file that changes during the run is not recorded as done."""
        return self.plan.signature(self.path, self.entry.name)

    @cached_property
    def _corrections(self) -> str:
        return fingerprint(self._project_path) if self._project_path.exists() else ""

    @property
    def _signature(self) -> str:
        return self._inputs + self._corrections[:16]

    def _save(self, project: Project) -> None:
        """This comes last, since it changes the signature under which a slide's tiles wait."""
        from napari_histonuclei.project.project import save_project

        path = self._project_path
        if fingerprint(path) != self._corrections:
            raise HistonucleiError(
                f"{path}: it was saved during this run, so it is left as it is. Run again to take "
                f"its corrections into the results of {self.path.name}."
            )
        save_project(path, replace(project, settings=self.plan.settings))
        self._corrections = fingerprint(path)

    def _tiles_folder(self, step: str) -> Path | None:
        return (
            self.ledger.tiles_folder(self.entry, self._signature) / step
            if self.image.is_slide
            else None
        )

    def _write(self, ending: str, writer: Callable[..., None], *contents: Any) -> None:
        with self.ledger.output(self.entry, ending) as path:
            writer(path, *contents)

    def _is_input(self, ending: str) -> bool:
        given = filter(None, self.plan.companions(self.path, self.entry.name))
        return self.ledger.path_of(self.entry, ending).resolve() in map(Path.resolve, given)

    def _withdraw(self, *endings: str) -> None:
        for ending in endings:
            if not self._is_input(ending):
                self.ledger.withdraw(self.entry, ending)

    def _drawn_regions(self, file: Path | None) -> list[Region]:
        own = [r for r in self.project.regions if not r.predicted] if self.project else []
        if file is None:
            return own
        from napari_histonuclei.files.annotations import with_file_regions

        return with_file_regions(own, file, self.image.shape)

    def _classify_image(self, progress: Progress) -> None:
        from napari_histonuclei.classification.images.predict import classify_image

        model, folder = self.plan.models["images"], self._tiles_folder("fields")
        result = classify_image(model, self.image, self.workers, progress, folder)
        odds = {f"probability_{name}": value for name, value in result.probabilities.items()}
        earlier, self.entry.prediction = self.entry.prediction, {"class": result.class_name, **odds}
        kept = {key: value for key, value in self.entry.summary.items() if key not in earlier}
        self.entry.summary = kept | self.entry.prediction

    def _classify_pixels(self, progress: Progress) -> list[Region]:
        from napari_histonuclei.classification.pixels.predict import classify_pixels

        model, folder = self.plan.models["pixels"], self._tiles_folder("pixels")
        result = classify_pixels(model, self.image, self.workers, progress, folder=folder)
        self._write(f".classes{self._suffix}", write_labels, result.mask, self.image.known_um)
        areas = {f"{TISSUE_AREA}{name}_mpx": area / 1e6 for name, area in result.areas_px2.items()}
        kept = {key: v for key, v in self.entry.summary.items() if not key.startswith(TISSUE_AREA)}
        self.entry.summary = kept | in_units(areas, self.image.known_um)
        return result.regions(self.plan.within) if self.plan.outlines else []

    def _given_nuclei(self, file: Path) -> Nuclei:
        from napari_histonuclei.files.annotations import read_nuclei

        labels, state = (
            read_nuclei(file, self.image.shape).labels,
            self.project and self.project.state,
        )
        classes = state.classes if state and ChunkedLabels.of(labels) == state.labels else {}
        ending = f".labels{self._suffix}"
        if self.entry.name + ending in self.entry.outputs and not self._is_input(ending):
            self._write(ending, write_labels, labels, self.image.known_um)  # to match the new table
        return Nuclei(labels, self.image.pixel_size, classes=classes)

    def _outline(self, regions: Regions | None, progress: Progress) -> Nuclei:
        settings, edits = self.plan.settings, self.project.stage_edits if self.project else None
        outliner = Outliner.prepare(self.image, settings, edits)
        tiles = [] if self.project and self.as_corrected else outliner.tiles(regions=regions)
        folder = self._tiles_folder("outlines")
        shelf = Shelf(folder, partial(_outline, outliner), tiles, self.workers, progress)
        found = map(Candidates.from_arrays, shelf)
        if self.project is None:
            shape = self.image.shape
            labels = spilled_labels(shape, folder) if folder else np.zeros(shape, np.uint32)
            paint(labels, found, settings, regions)
            nuclei = Nuclei(labels, outliner.pixel_size)
        else:
            from napari_histonuclei.jobs.corrections import nuclei_within, rerun_project

            rerun_project(replace(self.project, settings=settings), found, regions)
            nuclei = replace(nuclei_within(self.project, regions), pixel_size=outliner.pixel_size)
        self._write(f".labels{self._suffix}", write_labels, nuclei.labels, self.image.known_um)
        self._withdraw(".stages")
        if self.plan.save_stages:
            from napari_histonuclei.jobs.stage_pictures import save_stage_pictures

            pictured = self.image, outliner.pixel_size, settings, nuclei.labels
            self._write(".stages", save_stage_pictures, *pictured)
        return nuclei

    def _report(self, nuclei: Nuclei, regions: Regions | None, progress: Progress) -> None:
        """Measure, classify, and write the tables."""
        image, model, own = self.image, self.plan.models.get("nuclei"), nuclei.classes
        folder, chromatin = self._tiles_folder("table"), self.plan.settings.stages.chromatin
        measuring = portion(progress, 0, 0.4 if model else 0.8)
        table = StreamedTable(image, nuclei.labels, chromatin, folder, self.workers, measuring)
        guesses: Iterable[dict[int, str]] = [{}] * len(table)
        if model:
            from napari_histonuclei.jobs.table_classes import TableClasses

            folder, typing = self._tiles_folder("types"), portion(progress, 0.4, 0.8)
            guesses = TableClasses(model, image, table, folder, self.workers, typing)

        def parts(start: float) -> Iterator[tuple[pd.DataFrame, dict[int, str]]]:
            numbers = tracked(range(len(table)), portion(progress, start, start + 0.1))
            for number, guessed in zip(numbers, guesses, strict=True):
                part, classes = table.part(number), guessed | own
                yield to_table(part, image.known_um, classes, regions, bool(model)), classes

        summary = Summary(image.shape, image.known_um, regions)
        self._write(".nuclei.csv", write_table, (summary.add(part) for part, _ in parts(0.8)))
        self._withdraw(".geojson", ".summary.csv")
        if self.plan.geojson:
            from napari_histonuclei.files.geojson import Detections, region_features, write_geojson

            detections = Detections(
                nuclei.labels, [*(model.about.classes_by_colour if model else ()), *own.values()]
            )
            outlines = chain.from_iterable(
                detections.of(part, classes, classes.keys() - own.keys())
                for part, classes in parts(0.9)
            )
            drawn = region_features(regions.members if regions else ())
            self._write(".geojson", write_geojson, image.shape, outlines, drawn)
        figures = summary.figures()
        if len(figures) > 1:
            self._write(".summary.csv", write_table, figures)
        size, whole = nuclei.pixel_size, figures[figures["region"] == EVERYTHING].to_dict("records")
        self.entry.summary = {
            "pixel_size_um": image.known_um,
            "pixel_size_source": size and size.source,
            "magnification": size and round(size.magnification),
            **{name: value for name, value in whole[0].items() if name not in ("region", "class")},
            **{f"nuclei_{name}": 0 for name in (model.about.classes if model else ())},
            **{f"nuclei_{row['class']}": row["nuclei"] for row in whole[1:]},
            **self.entry.summary,
        }


def _outline(outliner: Outliner, tile: Window) -> Arrays:
    return outliner(tile).to_arrays()
