"""A slide assembled from real tissue, from file to labels and table.

python -m benchmarks.slides FOLDER [GIGAPIXELS]
"""

import shutil
import sys
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pandas as pd
import tifffile

import napari_histonuclei as hn
from benchmarks.common import labelled, per_megapixel, run_command, show

TILE = 496  # two by two fit in each source image


def assemble_slide(path: Path, gigapixels: float) -> None:
    """A JPEG pyramid that is tissue from edge to edge, so that no time is saved on glass."""
    images = [rgb[: 2 * TILE, : 2 * TILE] for rgb, _ in labelled("nuclei/monuseg-test")]
    across = int(np.ceil(np.sqrt(gigapixels * 1e9) / (2 * TILE)))
    layout = np.random.default_rng(0).integers(len(images), size=(across, across))
    quarters = [
        [
            [
                imagecodecs.jpeg8_encode(rgb[y : y + TILE, x : x + TILE].copy(), level=90)
                for x in (0, TILE)
            ]
            for y in (0, TILE)
        ]
        for rgb in images
    ]
    tiles = (
        quarters[layout[r // 2, c // 2]][r % 2][c % 2]
        for r in range(2 * across)
        for c in range(2 * across)
    )
    options = {"tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        size = {"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}
        tiff.write(
            tiles,
            shape=(2 * TILE * across, 2 * TILE * across, 3),
            dtype=np.uint8,
            subifds=3,
            **size,
            **options,
        )
        for shrink in (4, 16, 32):
            small = [
                cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
                for rgb in images
            ]
            tiff.write(
                np.vstack([np.hstack([small[n] for n in line]) for line in layout]),
                subfiletype=1,
                **options,
            )


if __name__ == "__main__":
    folder, largest = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 2.0
    folder.mkdir(parents=True, exist_ok=True)
    images = [rgb for rgb, _ in labelled("nuclei/monuseg-test")]
    in_memory = per_megapixel(lambda rgb: hn.measure(rgb, hn.segment(rgb, pixel_size=0.25)), images)
    show("megapixels", "nuclei", "s", "s per megapixel", "times an array's", "peak MB")
    for gigapixels in (largest / 10, largest):
        slide, out = folder / f"slide-{gigapixels:g}.tif", folder / f"out-{gigapixels:g}"
        if not slide.exists():
            assemble_slide(slide, gigapixels)
        shutil.rmtree(out, ignore_errors=True)
        elapsed, peak = run_command("segment", slide, "--out", out)
        megapixels, nuclei = (
            np.prod(hn.open_image(slide).shape) / 1e6,
            pd.read_csv(out / "summary.csv")["nuclei"][0],
        )
        show(
            round(megapixels),
            nuclei,
            round(elapsed),
            float(elapsed / megapixels),
            f"{elapsed / megapixels / in_memory:.2f}",
            round(peak),
        )
