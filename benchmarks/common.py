"""The public data, and ways to time and print."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import imageio.v3 as iio
import numpy as np

import napari_histonuclei as hn

COMMAND = [sys.executable, "-c", "from napari_histonuclei.cli.app import main; main()"]


def data() -> Path:
    if "HISTONUCLEI_DATA" not in os.environ:
        raise SystemExit(
            "Set HISTONUCLEI_DATA to the folder of public data; see docs/benchmarks.md."
        )
    return Path(os.environ["HISTONUCLEI_DATA"])


def labelled(name: str, kind: str = "labels") -> list[tuple[np.ndarray, np.ndarray]]:
    """Each image of a set, such as "nuclei/tnbc", with its truth."""
    return [
        (
            hn.open_image(path).read(),
            iio.imread(path.parents[1] / kind / f"{path.stem}.png").astype(np.uint32),
        )
        for path in sorted((data() / name / "images").iterdir())
    ]


def mosaic(name: str, across: int, down: int) -> tuple[np.ndarray, np.ndarray]:
    """A set's images side by side, repeated as needed, with their nuclei numbered apart."""
    pairs = labelled(name)
    cells = [[pairs[(row * across + n) % len(pairs)] for n in range(across)] for row in range(down)]
    rgb = np.vstack([np.hstack([image for image, _ in line]) for line in cells])
    labels = np.block(
        [
            [(truth + 4096 * (r * across + n)) * (truth > 0) for n, (_, truth) in enumerate(line)]
            for r, line in enumerate(cells)
        ]
    )
    return rgb, labels


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def per_megapixel(method: Callable[[np.ndarray], object], images: list[np.ndarray]) -> float:
    """The median over the images, after one run to warm up."""
    method(images[0])
    return float(
        np.median([seconds(lambda rgb=rgb: method(rgb)) / (rgb.size / 3e6) for rgb in images])
    )


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole histonuclei process, on Linux."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    elapsed, peak = subprocess.check_output(
        [sys.executable, "-c", measure, *COMMAND, *map(str, arguments)]
    ).split()
    return float(elapsed), float(peak)


def show(*cells: object) -> None:
    """A row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )
