"""An output folder's record of which input owns each name, and of what is finished."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.atomic import move_into_place, write_text, writing
from napari_histonuclei.files.documents import format_document
from napari_histonuclei.files.fingerprint import fingerprint
from napari_histonuclei.files.inputs import distinct_names, relative_path

FOLDER = ".histonuclei"
VERSION = 1


class Remark(NamedTuple):
    """What the summary says of an input, besides its figures."""

    name: str
    status: str
    message: str = ""


@dataclass
class Entry:
    """`outputs` has the fingerprint of each file that we wrote; of one being replaced, both.

    `signature` is empty until done. `tools` are the plans', for the results that it holds.
    """

    name: str
    source: str
    source_fingerprint: str = ""
    signature: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    prediction: dict[str, Any] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    relative_source: str = ""  # from the output folder
    renamed_to: str = ""


class Ledger:
    def __init__(self, out: Path) -> None:
        self.out, self._folder = out, out / FOLDER
        self.entries: dict[str, Entry] = {}  # by source
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError, TypeError, KeyError):  # that image is done again
                values = json.loads(path.read_bytes())
                del values["format_version"]
                self.entries[values["source"]] = Entry(**values)
        self.shared = self.entries.pop("", Entry("", ""))  # the files that speak of all the images
        self._owners = {entry.name.casefold(): entry for entry in self.entries.values()}
        self._by_file_name: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            self._by_file_name.setdefault(Path(entry.source).name, []).append(entry)

    def entries_for(self, images: Sequence[Path]) -> list[Entry]:
        return list(map(self._entry_for, images, distinct_names(images), strict=True))

    def _entry_for(self, image: Path, stem: str) -> Entry:
        """Its own entry, under the first name that is not another image's."""
        source = str(image.resolve())
        if source not in self.entries:
            names = _names(image, stem)
            name = self._name_before_move(image) or next(
                name for name in names if name.casefold() not in self._owners
            )
            entry = self.entries[source] = Entry(name, source)
            if moved := self._owners.get(name.casefold()):
                entry.outputs = self.entries.pop(moved.source).outputs
            self._owners[name.casefold()] = entry
        self.entries[source].relative_source = relative_path(image, self.out)
        return self.entries[source]

    def _name_before_move(self, image: Path) -> str | None:
        """Results pass on only to the very image that they were made from."""
        namesakes = self._by_file_name.get(image.name, [])
        place = relative_path(image, self.out)  # the same where a study's folder was copied whole
        gone = [e for e in namesakes if e.relative_source == place or not Path(e.source).exists()]
        mark = fingerprint(image) if gone and image.exists() else None
        for entry in gone:
            if entry.source_fingerprint == mark:
                namesakes.remove(entry)
                return entry.name
        return None

    def record_renames(self) -> list[Entry]:
        """Returns those whose image went, while the very same was there under another name."""
        there = {s: e for s, e in self.entries.items() if e.source_fingerprint and Path(s).exists()}
        heirs = {entry.source_fingerprint: Path(source).name for source, entry in there.items()}
        for source, entry in self.entries.items():
            heir = "" if source in there else heirs.get(entry.source_fingerprint, entry.renamed_to)
            if heir != entry.renamed_to:
                entry.renamed_to = heir
                self.record(entry)
        return [entry for entry in self.entries.values() if entry.renamed_to]

    def path_of(self, entry: Entry, ending: str) -> Path:
        return self.out / f"{entry.name}{ending}"

    def is_finished(self, entry: Entry, signature: str) -> bool:
        return entry.signature == signature and all((self.out / n).exists() for n in entry.outputs)

    def _is_ours(self, entry: Entry, path: Path) -> bool:
        return fingerprint(path) in entry.outputs.get(path.name, "").split()

    def protect(self, entry: Entry, ending: str) -> None:
        """Raise if writing this output would replace outlines that someone else made or edited."""
        path = self.path_of(entry, ending)
        if path.exists() and not self._is_ours(entry, path):
            raise HistonucleiError(
                f"{path}: it was made or edited elsewhere, so it is left as it is. Move it away, "
                f"or choose another folder, to outline {Path(entry.source).name}."
            )

    def withdraw(self, entry: Entry, ending: str) -> None:
        """Remove an output of an earlier run that no longer matches the others."""
        path = self.path_of(entry, ending)
        if path.exists() and self._is_ours(entry, path):
            with writing(path):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        entry.outputs.pop(path.name, None)

    @contextmanager
    def output(self, entry: Entry, ending: str) -> Iterator[Path]:
        """Where to write an output. It takes its name only once it is on record as ours.

        Otherwise a run that stopped in between would take it for someone else's, and refuse to go on.
        A file of that name that is not ours, or was edited since, is kept under another.
        """
        path, folder = self.path_of(entry, ending), self._folder / f"{entry.name}.partial"
        try:
            yield (written := folder / path.name)
            mark = fingerprint(written)
            if path.exists() and not self._is_ours(entry, path) and fingerprint(path) != mark:
                _set_aside(path)
            entry.outputs[path.name] = f"{mark} {entry.outputs.get(path.name, '')}"
            self.record(entry)
            move_into_place(written, path)
            entry.outputs[path.name] = mark
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # with whatever a killed run left

    def was_killed(self, entry: Entry) -> bool:
        """Whether a process died at work on this image."""
        return self._marker(entry).exists()

    @contextmanager
    def working_on(self, entry: Entry) -> Iterator[None]:
        write_text(marker := self._marker(entry), "")
        try:
            yield
        finally:
            with writing(marker):
                marker.unlink(missing_ok=True)

    def _marker(self, entry: Entry) -> Path:
        return self._folder / f"{entry.name}.running"

    def record(self, entry: Entry) -> None:
        write_text(self._folder / f"{entry.name}.json", format_document(asdict(entry), VERSION))

    def last_remarks(self) -> dict[str, Remark]:
        """By source."""
        with suppress(OSError, ValueError, TypeError, KeyError):  # the next whole run says it again
            rows = json.loads((self._folder / "remarks").read_bytes())["remarks"]
            return {source: Remark(*rows[source]) for source in rows}
        return {}

    def record_remarks(self, remarks: dict[str, Remark]) -> None:
        write_text(self._folder / "remarks", format_document({"remarks": remarks}, VERSION))

    def tiles_folder(self, entry: Entry, signature: str | None) -> Path:
        """Where a slide's finished tiles wait. Those of any other signature are cleared."""
        folder = self._folder / f"{entry.name}.tiles"
        for stale in folder.glob("*"):
            if stale.name != signature:
                shutil.rmtree(stale, ignore_errors=True)
        return folder / str(signature)


def _set_aside(path: Path) -> None:
    places = (path.with_name(f"kept-{number}-{path.name}") for number in count(1))
    with writing(path):
        path.rename(next(place for place in places if not place.exists()))


def _names(image: Path, stem: str) -> Iterator[str]:
    yield from (stem, f"{stem}_{image.suffix[1:]}", f"{image.resolve().parent.name}_{stem}")
    yield from (f"{stem}_{number}" for number in count(2))
