"""An output folder's record of which input owns each name, and of what is finished."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from napari_histonuclei.files.atomic import write_text
from napari_histonuclei.files.documents import format_document
from napari_histonuclei.files.fingerprint import fingerprint

FOLDER = ".histonuclei"
VERSION = 1


@dataclass
class Entry:
    """`outputs` has each written file's name and fingerprint. `signature` is empty until done."""

    name: str
    source: str
    signature: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    prediction: dict[str, Any] = field(default_factory=dict)


class Ledger:
    def __init__(self, out: Path) -> None:
        self.out, self._folder = out, out / FOLDER
        self.entries: dict[str, Entry] = {}  # by source
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError, TypeError, KeyError):  # that image is done again
                values = json.loads(path.read_bytes())
                del values["format_version"]
                self.entries[values["source"]] = Entry(**values)
        self._owners = {entry.name.casefold(): source for source, entry in self.entries.items()}

    def entry_for(self, image: Path) -> Entry:
        """Its own entry, under the first name that no other image that still exists has."""
        source = str(image.resolve())
        if source not in self.entries:
            name = next(name for name in _names(image.resolve(), image.stem) if self._is_free(name))
            moved = self.entries.pop(self._owners.get(name.casefold(), ""), None)
            self.entries[source] = Entry(name, source, outputs=moved.outputs if moved else {})
            self._owners[name.casefold()] = source
        return self.entries[source]

    def _is_free(self, name: str) -> bool:
        owner = self._owners.get(name.casefold())
        return owner is None or not Path(owner).exists()

    def is_finished(self, entry: Entry, signature: str) -> bool:
        return entry.signature == signature and all((self.out / n).exists() for n in entry.outputs)

    def edited_labels(self, entry: Entry) -> Path | None:
        """Labels that someone changed after we wrote them."""
        for name, written in entry.outputs.items():
            path = self.out / name
            if (
                Path(name).stem.endswith(".labels")
                and path.exists()
                and fingerprint(path) != written
            ):
                return path
        return None

    def record(self, entry: Entry) -> None:
        write_text(self._folder / f"{entry.name}.json", format_document(asdict(entry), VERSION))

    def tiles_folder(self, entry: Entry, signature: str | None) -> Path:
        """Where a slide's finished tiles wait. Those of any other signature are cleared."""
        folder = self._folder / f"{entry.name}.tiles"
        for stale in folder.glob("*"):
            if stale.name != signature:
                shutil.rmtree(stale, ignore_errors=True)
        return folder / str(signature)


def _names(image: Path, stem: str) -> Iterator[str]:
    yield from (stem, f"{stem}_{image.suffix[1:]}", f"{image.parent.name}_{stem}")
    yield from (f"{stem}_{number}" for number in count(2))
