"""Runs a plan over files and folders. A bad file is reported, and the others are still done."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from napari_histonuclei.core.errors import Cancelled, HistonucleiError, describe
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.files.inputs import expand_inputs, is_folder, passed_over
from napari_histonuclei.files.tables import write_table
from napari_histonuclei.jobs.ledger import Entry, Ledger, Remark
from napari_histonuclei.jobs.one_image import IN_REVIEW, ImageJob
from napari_histonuclei.jobs.plan import Plan

MOST_AT_ONCE = 8  # images on a cluster; each takes some of this computer's memory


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
    as_corrected: bool = False,
) -> Iterator[Outcome]:
    """Yield each input's outcome, in order. The summary is written even if the run is stopped.

    `as_corrected` updates part of the last run: it takes the nuclei of an image's project as they
    are, without outlining again, and the summary keeps what that run said of the other inputs.
    """
    plan.check()
    images, ledger = expand_inputs(inputs), Ledger(out)
    if plan.labels and not is_folder(plan.labels) and len(images) > 1:
        raise HistonucleiError(
            f"{plan.labels}: one file of labels cannot be for {len(images)} images. Give a folder."
        )
    # A mistyped input must not cost the settings of the last run.
    if plan.outlines and any(image.exists() and not is_folder(image) for image in images):
        with ledger.output(ledger.shared, "settings.json") as path:
            write_settings(path, plan.settings)
    entries = ledger.entries_for(images)
    remarks = ledger.last_remarks() if as_corrected else {}
    remarks |= {entry.source: Remark(entry.name, "not done") for entry in entries}
    for folder, message in passed_over(inputs).items():
        remarks[str(folder.resolve())] = Remark("", "passed over", message)
    # A killed run must not leave the last one's figures beside its own tables.
    if "summary.csv" in ledger.shared.outputs and not as_corrected:
        _write_summaries(ledger, remarks, plan)
    shares, stopped = np.zeros(len(images)), threading.Event()

    def report(number: int, share: float) -> None:
        if stopped.is_set():
            raise Cancelled
        shares[number] = share
        progress(float(shares.mean()))

    def run(number: int) -> Outcome:
        job = ImageJob(images[number], plan, ledger, entries[number], workers, as_corrected)
        report(number, 0)
        outcome = _attempt(job, partial(report, number))
        shares[number] = 1
        if outcome.status == "failed":
            remarks[job.entry.source] = Remark(outcome.name, "failed", outcome.message)
        else:
            del remarks[job.entry.source]
        return outcome

    # One image has too few tiles for a cluster, which also idles while its results are written.
    threads = ThreadPoolExecutor(min(2 * workers.count, MOST_AT_ONCE))
    try:
        yield from (threads.map if workers.client else map)(run, range(len(images)))
        progress(1)
    finally:
        stopped.set()
        threads.shutdown(cancel_futures=True)
        _write_summaries(ledger, remarks, plan)
        ledger.record_remarks(remarks)


def _attempt(job: ImageJob, progress: Progress) -> Outcome:
    try:
        is_new = job.run(progress)
    except Cancelled:
        raise
    except Exception as error:
        message = describe(error)
        if job.path.name not in message:  # as with a full disk, or a cluster's failure
            message = f"{job.path}: {message}"
        return Outcome(job.path, job.entry.name, "failed", message)
    brief = _in_brief(job.entry.summary)
    return Outcome(job.path, job.entry.name, "done" if is_new else "skipped", brief)


def _in_brief(summary: dict[str, Any]) -> str:
    parts = []
    if "nuclei" in summary:
        is_estimate = summary["pixel_size_source"] == "estimate"
        scale = f" at about {summary['magnification']}x (estimated)" if is_estimate else ""
        parts.append(f"{summary['nuclei']:,} nuclei{scale}")
    if "class" in summary:
        parts.append(f"{summary['class']} ({summary['probability_' + summary['class']]:.0%})")
    return "; ".join(parts)


def _write_summaries(ledger: Ledger, remarks: dict[str, Remark], plan: Plan) -> None:
    """A row for each image that the folder holds results for, or that this run was given."""
    summary, predictions = [], []
    counts = dict.fromkeys(
        (key for e in ledger.entries.values() for key in e.summary if key.startswith("nuclei_")), 0
    )
    recorded = {
        source: Remark(entry.name, "done" if entry.signature else "not done", _caveat(entry, plan))
        for source, entry in ledger.entries.items()
    }
    for entry in ledger.record_renames():  # or it would count twice
        message = f"It is now {entry.renamed_to}. Any corrections were not carried over."
        recorded[entry.source] = Remark(entry.name, "renamed", message)
    for source, (name, status, message) in (recorded | remarks).items():
        figures = ledger.entries[source].summary if status == "done" else {}
        if counts.keys() & figures.keys():  # a class that a classified image lacks counts 0
            figures = figures | counts | figures
        image = {"image": Path(source).name}
        summary.append(
            image | {"name": name, "status": status, **figures, "message": message, "path": source}
        )
        if status == "done" and (prediction := ledger.entries[source].prediction):
            caveat = {"message": message} if message else {}
            predictions.append(image | prediction | caveat | {"path": source})
    for name, rows in (("summary.csv", summary), ("predictions.csv", predictions)):
        if rows:
            table = pd.DataFrame(rows)
            last = [column for column in ("message", "path") if column in table]
            with ledger.output(ledger.shared, name) as path:
                write_table(path, table[[*table.columns.drop(last), *last]])
        else:
            ledger.withdraw(ledger.shared, name)


def _caveat(entry: Entry, plan: Plan) -> str:
    if entry.tools.get("outlines", "").startswith(IN_REVIEW):
        return "Saved in review with other settings. To match the rest, outline it there again."
    if any(entry.tools.get(kind, mark) != mark for kind, mark in plan.tools.items()):
        return "From an earlier run, with other settings or another model."
    pixel_sizes = {mark.partition(" ")[2] for mark in entry.tools.values()}
    return "From runs with different pixel sizes." if len(pixel_sizes) > 1 else ""
