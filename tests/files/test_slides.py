import pickle
import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr

import napari_histonuclei as hn
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.inputs import expand_inputs
from napari_histonuclei.files.labels import read_labels, write_labels
from napari_histonuclei.files.slide_parts import stamps_of
from napari_histonuclei.files.spill import spilled_labels
from tests.files.vendors import WRITERS, write_scn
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
    with pytest.raises(hn.HistonucleiError, match=r"slide\.tif.* x \d+ to .*damaged"):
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


@pytest.mark.parametrize("name", WRITERS)
def test_a_vendors_slide_opens_as_one_input_with_its_levels(name, tissue, tmp_path):
    rgb = tissue.image.read()[:256, :512]
    WRITERS[name](path := tmp_path / name, rgb)
    assert expand_inputs([tmp_path]) == [path]
    slide = hn.open_image(path)
    assert [level.shape for level in slide.levels[:2]] == [(256, 512, 3), (128, 256, 3)]
    assert slide.known_um == pytest.approx(0.25)
    assert np.abs(slide.read(PART) - rgb[PART.slices].astype(int)).mean() < 4


def test_what_was_never_scanned_is_white(tmp_path):
    write_scn(tmp_path / "a.scn", np.full((256, 256, 3), 100, np.uint8), gap=300)
    assert hn.open_image(tmp_path / "a.scn").read()[100, :, 0].tolist() == [255] * 300 + [100] * 256


def test_a_jpeg_tile_that_is_cut_off_is_not_made_up(tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    path = tmp_path / "slide.tif"
    tifffile.imwrite(path, tissue.image.read(), tile=(128, 128), compression="jpeg")
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages.first.dataoffsets[6] + tiff.pages.first.databytecounts[6]
    with path.open("r+b") as file:
        file.seek(end - 512)
        file.write(bytes(512))
    with pytest.raises(hn.HistonucleiError, match=r"x 100 to 333, y 30 to 200.*damaged"):
        hn.open_image(path).read(PART)


def test_a_folder_gives_each_of_its_dicom_slides_once(data, tmp_path):
    for file in (data / "formats/dicom/boxes").iterdir():
        (tmp_path / f"a-{file.name}").write_bytes(content := file.read_bytes())
        (tmp_path / f"b-{file.name}").write_bytes(content.replace(b"1747645553", b"1747645554"))
    assert [path.stem for path in expand_inputs([tmp_path])] == ["a-boxes_0", "b-boxes_0"]
    parts = [path.stem for path, *_ in stamps_of(tmp_path / "b-boxes_0.dcm")]
    assert parts == ["b-boxes_0", "b-boxes_1"]


def test_spilled_labels_take_no_memory_and_travel_whole(tmp_path):
    noise = np.random.default_rng(0).integers(1, 2**16, (1024, 1024), np.uint32)
    tracemalloc.start()
    labels = spilled_labels(noise.shape, tmp_path)
    labels[:, :] = noise
    doubled = labels.mapped(lambda ids: 2 * ids)
    assert doubled.highest_id() == 2 * noise.max()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < noise.nbytes / 20
    assert np.array_equal(
        pickle.loads(pickle.dumps(doubled.copy(PART)))[PART.slices], 2 * noise[PART.slices]
    )
