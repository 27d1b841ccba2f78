"""Zip files of plain parts, as projects and models are."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.files.atomic import atomic_file

MAX_UNPACKED_BYTES = 4_000_000_000
ENTRY_MARK = b"PK\x01\x02"  # starts each entry in a zip's list of parts


def write_archive(path: Path, parts: Iterable[tuple[str, bytes]]) -> None:
    """The same parts always give the same bytes: no date is stored."""
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in parts:
            packing = (
                zipfile.ZIP_DEFLATED if name.endswith((".json", ".npy")) else zipfile.ZIP_STORED
            )
            archive.writestr(zipfile.ZipInfo(name), content, packing, compresslevel=1)


@contextmanager
def open_archive(path: Path, kind: str, index: str) -> Iterator[zipfile.ZipFile]:
    """Errors inside the block name the file. `index` is the part that marks it as this kind."""
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        if index not in archive.namelist():
            raise HistonucleiError(f"it is not {kind} of napari-histonuclei.")
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise HistonucleiError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB.")
        # No checksum covers a zip's list of parts, and an unlisted chunk would read as empty.
        for part in archive.infolist():
            archive.open(part).close()  # compares its name with the one stored beside its data
            if ENTRY_MARK in part.comment + part.extra:
                raise HistonucleiError("its list of parts is damaged.")
        yield archive
