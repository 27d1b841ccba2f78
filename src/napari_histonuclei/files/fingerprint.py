"""Tells whether a file is the one that it was, without reading all of a slide."""

import hashlib
from pathlib import Path

ENDS = 8_000_000  # bytes read from each end of a large file


def checksum(path: Path) -> str:
    """Of every byte, for a file that is edited in place, as labels are."""
    digest = hashlib.sha256()
    for part in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def fingerprint(path: Path) -> str:
    digest = hashlib.sha256()
    if path.is_dir():  # an OME-Zarr
        files = (file for file in sorted(path.rglob("*")) if file.is_file())
        digest.update(str([file.stat().st_size for file in files]).encode())
        return digest.hexdigest()
    size = path.stat().st_size
    with path.open("rb") as file:
        digest.update(str(size).encode() + file.read(ENDS if size > 8 * ENDS else size))
        file.seek(max(file.tell(), size - ENDS))
        digest.update(file.read())
    return digest.hexdigest()
