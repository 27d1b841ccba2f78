import numpy as np
import pytest
import tifffile
import zarr

import napari_histonuclei as hn
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.labels import read_labels, write_labels
from tests.helpers import discs, treat_as_slides, write_pyramid

PART = Window(30, 100, 200, 333)


def test_a_pyramid_opens_lazily(tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    rgb = tissue.image.read()
    slide = hn.open_image(write_pyramid(tmp_path / "slide.tif", rgb))
    assert [level.shape[:2] for level in slide.levels] == [(480, 560), (120, 140)]
    assert not isinstance(slide.levels[0], np.ndarray)
    assert slide.known_um == 0.25
    assert np.array_equal(slide.read(PART), rgb[PART.slices])
    assert np.array_equal(slide.levels[0][5::7, 3::7, 1], rgb[5::7, 3::7, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "planarconfig": "separate"},
        {"photometric": "minisblack", "metadata": {"axes": "CYX"}},
    ],
    ids=["planes", "pages"],
)
def test_tiled_channels_stored_apart(options, tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    rgb = tissue.image.read()
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", np.moveaxis(rgb, -1, 0), tile=(64, 96), **options
    )
    slide = hn.open_image(path)
    assert not isinstance(slide.levels[0], np.ndarray)
    assert np.array_equal(slide.read(), rgb)


def test_a_corrupt_tile_names_the_slide(tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    path = write_pyramid(tmp_path / "slide.tif", tissue.image.read())
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages.first.dataoffsets[6]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)
    with pytest.raises(hn.HistonucleiError, match=r"slide\.tif.*damaged"):
        hn.segment(hn.open_image(path))


@pytest.mark.parametrize(("version", "nested"), [(2, False), (2, True), (3, False), (3, True)])
def test_ome_zarr_in_both_layouts(version, nested, tissue, tmp_path):
    def describe(group, attributes):
        group.attrs.update({"ome": attributes} if version == 3 else attributes)

    rgb = tissue.image.read()
    group = zarr.open_group(tmp_path / "slide.ome.zarr", mode="w", zarr_format=version)
    if nested:
        describe(group, {"bioformats2raw.layout": 3})
        group = group.create_group("0")
    group.create_array("0", data=np.moveaxis(rgb, -1, 0)[None, :, None], chunks=(1, 1, 1, 128, 128))
    axes = [{"name": name, **({"unit": "micrometer"} if name in "yx" else {})} for name in "tczyx"]
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, 0.5, 0.5]}],
    }
    describe(group, {"multiscales": [{"axes": axes, "datasets": [level]}]})
    slide = hn.open_image(tmp_path / "slide.ome.zarr")
    assert slide.known_um == 0.5
    assert np.array_equal(slide.read(PART), rgb[PART.slices])


def test_zarr_itself_reads_our_multiscale_labels(tmp_path):
    labels = discs((1500, 2300), (510, 1020, 30), (1490, 2290, 20)) * np.uint32(2**30)
    for _ in range(2):  # the second time replaces the first
        write_labels(path := tmp_path / "a.labels.zarr", ChunkedLabels.of(labels), 0.5)
    group = zarr.open_group(path, mode="r")
    assert [level["path"] for level in group.attrs["ome"]["multiscales"][0]["datasets"]] == [
        "0",
        "1",
        "2",
    ]
    assert np.array_equal(group["0"][:], labels)
    assert np.array_equal(group["2"][:], labels[::4, ::4])
    assert np.array_equal(read_labels(path), labels)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "um"),
    [
        ("svs/cmu-1-small-region.svs", 0.499),
        ("svs/tcga-cr-7395-01a-01-ts1.svs", None),
        ("dicom/boxes/boxes_0.dcm", 0.499),
        ("tiff/boxes.tiff", None),
    ],
)
def test_real_slides_and_their_pixel_sizes(name, um, data):
    slide = hn.open_image(data / "formats" / name)
    assert slide.known_um == um
    assert slide.sample(64).max() > 100


def test_openslide_agrees_with_a_second_reader(data):
    path = data / "formats/svs/cmu-1-small-region.svs"
    part = PART.moved((900, 900))
    assert (
        np.abs(
            hn.open_image(path).read(part).astype(int) - tifffile.imread(path)[part.slices]
        ).max()
        <= 2
    )
