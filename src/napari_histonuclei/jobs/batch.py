"""Runs a plan over files and folders. A bad file is reported, and the others are still done."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.files.fingerprint import fingerprint
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import PROJECT_SUFFIX, expand_inputs
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.jobs.ledger import Entry, Ledger
from napari_histonuclei.jobs.one_image import ImageJob
from napari_histonuclei.jobs.plan import Plan


@dataclass(frozen=True)
class Outcome:
    """What became of one input. `name` is the NAME of its output files."""

    image: Path
    name: str
    status: Literal["done", "skipped", "failed"]
    message: str


def run_batch(
    inputs: Sequence[Path],
    out: Path,
    plan: Plan,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Iterator[Outcome]:
    """Yield each input's outcome as it finishes. The summary is written even if the run is stopped."""
    plan.check()
    images, ledger = expand_inputs(inputs), Ledger(out)
    write_settings(out / "settings.json", plan.settings)
    entries = [ledger.entry_for(image) for image in images]
    unfinished = {entry.source: ("not done", "") for entry in entries}
    try:
        for number, (image, entry) in enumerate(zip(images, entries, strict=True)):
            step = portion(progress, number / len(images), (number + 1) / len(images))
            step(0)
            try:
                status = _process(image, entry, ledger, plan, workers, step)
            except (HistonucleiError, MemoryError) as error:
                message = (
                    str(error)
                    if isinstance(error, HistonucleiError)
                    else f"{image}: too large for this computer's memory."
                )
                unfinished[entry.source] = "failed", message
                yield Outcome(image, entry.name, "failed", message)
            else:
                del unfinished[entry.source]
                yield Outcome(image, entry.name, status, _describe(entry.summary))
        progress(1)
    finally:
        _write_summaries(ledger, unfinished)


def _process(
    path: Path, entry: Entry, ledger: Ledger, plan: Plan, workers: Workers, progress: Progress
) -> Literal["done", "skipped"]:
    project_path = ledger.out / f"{entry.name}{PROJECT_SUFFIX}"
    with reading(path, "an image"):
        path.stat()
    planned = plan.signature(path)

    def signature() -> str:
        return f"{planned}-{fingerprint(project_path)[:16] if project_path.exists() else ''}"

    if ledger.is_finished(entry, signature()):
        return "skipped"
    is_outlined = entry.signature.startswith(planned)  # and only the corrections are new
    regions_file, labels_file = plan.companions(path)
    if labels_file is None and (edited := ledger.edited_labels(entry)):
        raise HistonucleiError(
            f"{edited}: it was edited after it was written, so it is left as it is. "
            f"Move it away to outline {path.name} again."
        )
    image, project = open_image(path, plan.pixel_size), None
    if project_path.exists():
        from napari_histonuclei.project.project import open_project

        project = open_project(project_path, image)
        if plan.pixel_size is None and project.image.known_um:
            image = project.image

    def written(output: Path) -> None:
        entry.outputs[output.name] = fingerprint(output)
        ledger.record(entry)

    entry.signature = ""
    entry.outputs = {
        name: mark for name, mark in entry.outputs.items() if (ledger.out / name).exists()
    }
    tiles = ledger.tiles_folder(entry, signature()) if image.is_slide else None
    job = ImageJob(
        image, plan, lambda end: ledger.out / f"{entry.name}{end}", written, tiles, workers, project
    )
    job.is_outlined = is_outlined
    job.run(regions_file, labels_file, progress)
    entry.signature, entry.summary, entry.prediction = signature(), job.summary, job.prediction
    ledger.record(entry)
    ledger.tiles_folder(entry, None)
    return "done"


def _describe(summary: dict[str, Any]) -> str:
    parts = []
    if "nuclei" in summary:
        parts.append(f"{summary['nuclei']:,} nuclei")
        if summary["pixel_size_source"] == "estimate":
            parts.append(f"at about {summary['magnification']}x (estimated)")
    if "class" in summary:
        parts.append(f"{summary['class']} ({summary['probability_' + summary['class']]:.0%})")
    return " ".join(parts)


def _write_summaries(ledger: Ledger, unfinished: dict[str, tuple[str, str]]) -> None:
    """A row for each image that the folder holds results for, or that this run was given."""
    summary, predictions = [], []
    for source, entry in ledger.entries.items():
        status, message = unfinished.get(source, ("done" if entry.signature else "not done", ""))
        figures = entry.summary if status == "done" else {}
        image = Path(source).name
        summary.append(
            {
                "image": image,
                "name": entry.name,
                "status": status,
                **figures,
                "message": message,
                "path": source,
            }
        )
        if status == "done" and entry.prediction:
            predictions.append({"image": image, **entry.prediction, "path": source})
    for name, rows in (("summary.csv", summary), ("predictions.csv", predictions)):
        if rows:
            table = pd.DataFrame(rows)
            counts = table.filter(regex="^nuclei_").columns
            if len(counts):  # a class that an image lacks
                table.loc[table["nuclei"].notna(), counts] = table[counts].fillna(0)
            last = [column for column in ("message", "path") if column in table]
            write_table(ledger.out / name, table[[*table.columns.drop(last), *last]])
