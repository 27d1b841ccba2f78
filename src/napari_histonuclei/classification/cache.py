"""Keeps computed features on disk, under a hash of all that they depend on."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.home import cache_folder

MAX_BYTES = 2_000_000_000
type Arrays = dict[str, np.ndarray]


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(str(part.shape).encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """A cache that is damaged or cannot be written only costs time."""
    path = cache_folder() / f"{digest(key, _VERSION)}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        return dict(np.load(io.BytesIO(path.read_bytes()), allow_pickle=False))
    arrays = compute()
    with suppress(HistonucleiError), atomic_file(path) as file:
        np.savez(file, allow_pickle=False, **arrays)
    return arrays


def prune_cache() -> None:
    """Remove the oldest entries beyond MAX_BYTES."""
    with suppress(OSError):
        entries: list[Path] = sorted(cache_folder().glob("*.npz"), key=lambda p: -p.stat().st_mtime)
        total = 0
        for path in entries:
            total += path.stat().st_size
            if total > MAX_BYTES:
                path.unlink()


_VERSION = version("napari-histonuclei")
