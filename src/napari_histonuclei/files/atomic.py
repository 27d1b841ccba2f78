"""Writes that either finish or leave the old file as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from napari_histonuclei.core.errors import HistonucleiError, cause_of


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise HistonucleiError(f"{path}: cannot be written ({cause_of(error)}).") from error


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which takes its place once it is whole and on disk."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def move_into_place(source: Path, path: Path) -> None:
    """Let a finished file or folder take the place of `path`."""
    old = source.with_suffix(".old")
    with writing(path):
        if source.is_dir() and path.exists():  # a folder cannot replace a full one in one step
            path.rename(old)
        source.replace(path)
    shutil.rmtree(old, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())
