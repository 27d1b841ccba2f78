"""Input past a limit is refused before it costs memory, and damaged files give our own error."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

import napari_histonuclei as hn

STORED = Path(__file__).parents[1] / "stored/version-1"


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def hollow_tiff(path, side, **options):
    """It claims a size, but every tile or strip is empty."""
    tifffile.imwrite(path, np.zeros((16, 16), np.uint8), metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for name in (
            "ImageWidth",
            "ImageLength",
            *(("TileWidth", "TileLength") if options else ("RowsPerStrip",)),
        ):
            tiff.pages.first.tags[name].overwrite(side, dtype="I")


def hollow_zarr(path):
    levels = {"axes": ["y", "x"], "datasets": [{"path": "0"}]}
    group = zarr.create_group(path, attributes={"multiscales": [levels]})
    group.create_array("0", shape=(320_000, 320_000), dtype="u1", chunks=(512, 512))


def swollen_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("project.json", "{}")
        archive.infolist()[0].file_size = 4_100_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    ("name", "write", "call", "cause"),
    [
        ("a.tif", lambda p: hollow_tiff(p, 21_000), "open_image", "400 megapixels"),
        (
            "a.tif",
            lambda p: hollow_tiff(p, 320_000, tile=(16, 16)),
            "open_image",
            "100,000 megapixels",
        ),
        ("a.zarr", hollow_zarr, "read_nuclei", "100,000 megapixels"),
        ("a.geojson", lambda p: sparse(p, 10**9 + 1), "read_nuclei", "up to 1 GB"),
        ("a.csv", lambda p: sparse(p, 10**8 + 1), "train_images", "up to 100 MB"),
        ("a.histonuclei", swollen_zip, "open_project", "more than 4 GB"),
    ],
)
def test_limits_hold_under_a_cap_on_memory(name, write, call, cause, tmp_path):
    write(tmp_path / name)
    script = (
        f"import resource, sys, napari_histonuclei as hn; call = hn.{call}\n"
        "import napari_histonuclei.files.slides, openslide, zarr\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 10**6,) * 2)\n"
        "try: call(sys.argv[1])\n"
        "except hn.HistonucleiError as error: print(error)"
    )
    assert cause in subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / name], text=True, timeout=120
    )


@pytest.mark.parametrize(
    ("name", "opener"),
    [("work.histonuclei", "open_project"), ("pixels-ga-pca-dt.hnmodel", "open_model")],
)
def test_any_part_of_our_files_can_be_damaged_or_missing(name, opener, tmp_path):
    with zipfile.ZipFile(STORED / name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    refused = 0
    for victim, content in parts.items():
        for damaged in (None, b"", b"null", b"[1]", b'{"a": 1}', content[: len(content) // 2]):
            with zipfile.ZipFile(tmp_path / name, "w") as archive:
                for part, value in (parts | {victim: damaged}).items():
                    if value is not None:
                        archive.writestr(part, value)
            try:
                getattr(hn, opener)(tmp_path / name)
            except hn.HistonucleiError as error:
                assert name in str(error)
                refused += 1
    assert refused >= 4 * len(parts)
