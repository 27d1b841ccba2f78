"""The time and memory of outlining and measuring, beside peers in the same run."""

import tempfile
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
from skimage.color import rgb2hed
from skimage.measure import regionprops_table

import napari_histonuclei as hn
from benchmarks import peers
from benchmarks.common import data, labelled, mosaic, per_megapixel, run_command, seconds, show

BASIC_SET = [
    "area",
    "perimeter",
    "eccentricity",
    "solidity",
    "axis_major_length",
    "axis_minor_length",
    "extent",
    "intensity_mean",
    "intensity_std",
    "intensity_min",
    "intensity_max",
]


def peak_megabytes(action):
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    pairs = labelled("nuclei/monuseg-test")
    rgb, truth = mosaic("nuclei/monuseg-test", 4, 2)
    halved = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    pairs_20x = [
        (halved[:, n : n + 1000].copy(), truth[::2, 2 * n : 2 * n + 2000 : 2].copy())
        for n in (0, 1000)
    ] * 3
    images, images_20x = ([image for image, _ in some] for some in (pairs, pairs_20x))
    methods = {
        "network, 40x": (hn.segment, images),
        "network, 40x, pixel size given": (lambda x: hn.segment(x, pixel_size=0.25), images),
        "network, 20x": (hn.segment, images_20x),
        "network, 40x, thorough": (lambda x: hn.segment(x, thorough=True), images[:3]),
        "stages, 40x": (lambda x: hn.segment(x, method="stages"), images),
        "scikit-image recipe": (peers.watershed, images),
    }
    # In turns, so that a slow spell of the machine does not fall on one method alone.
    rounds = [[per_megapixel(*method) for method in methods.values()] for _ in range(5)]
    times = dict(zip(methods, np.median(rounds, axis=0).tolist(), strict=True))
    large = mosaic("nuclei/monuseg-test", 5, 2)[0]
    for method in ("network", "stages"):
        times[f"{method}, 10 megapixels"] = per_megapixel(
            lambda x, m=method: hn.segment(x, method=m), [large]
        )
    if histomicstk := peers.histomicstk():
        times["HistomicsTK"] = per_megapixel(histomicstk, images[:7])
    if stardist := peers.stardist(pairs[:7] + pairs_20x[:2]):
        times["StarDist, 40x"] = per_megapixel(stardist, images[:7])
        times["StarDist, 20x"] = per_megapixel(stardist, images_20x[:4])
    show("array to labels", "s per megapixel", "times the recipe's speed", "times StarDist's")
    for title, time in times.items():
        peer = times.get("StarDist, 20x" if "20x" in title else "StarDist, 40x", np.nan)
        show(title, time, f"{times['scikit-image recipe'] / time:.1f}", f"{peer / time:.1f}")

    show("peak MB of arrays", "1 megapixel", "10 megapixels")
    for method in ("network", "stages"):
        show(
            method,
            *(
                round(peak_megabytes(lambda x=x, m=method: hn.segment(x, method=m)))
                for x in (images[0], large)
            ),
        )

    hn.measure(*pairs[0])
    count = sum(len(np.unique(truth)) - 1 for _, truth in pairs)
    stains = [rgb2hed(image) for image in images]
    ours = seconds(lambda: [hn.measure(*pair) for pair in pairs])
    theirs = seconds(
        lambda: [
            regionprops_table(t, s, BASIC_SET) for (_, t), s in zip(pairs, stains, strict=True)
        ]
    )
    show(
        "ms per nucleus: ours, regionprops_table, share",
        1e3 * ours / count,
        1e3 * theirs / count,
        ours / theirs,
    )

    with tempfile.TemporaryDirectory() as folder:
        file = next((data() / "nuclei/monuseg-test/images").iterdir())
        runs = [run_command("segment", file, "--out", Path(folder) / str(n)) for n in range(4)][1:]
        show("histonuclei segment, 1 megapixel: s, MB", *map(float, np.median(runs, axis=0)))
        show("histonuclei --help: s, MB", *run_command("--help"))
