"""Reads an image in a process of its own, where a decoder's crash does no harm."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.images import open_image


def require_no_crash(path: Path, progress: Progress) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as reader:
        try:
            while reader.poll() is None:
                progress(0)
                with suppress(subprocess.TimeoutExpired):
                    reader.wait(0.5)
        finally:
            reader.kill()
    if reader.returncode:
        raise HistonucleiError(f"{path}: it crashes its decoder; it may be damaged or cut off.")


def _read_everything(path: str) -> None:
    """Ordinary errors are left for the run, which may never need that part."""
    with suppress(HistonucleiError):
        for level in open_image(path).levels:
            for tile in Window.whole(level.shape).tiles(2048):
                with suppress(HistonucleiError):
                    level[tile.slices]


if __name__ == "__main__":
    _read_everything(sys.argv[1])
