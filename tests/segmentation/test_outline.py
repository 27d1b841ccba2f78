import itertools

import cv2
import numpy as np
import pytest
from shapely import box

import napari_histonuclei as hn
from napari_histonuclei.core.errors import Cancelled
from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.labels import find_extents
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import MODEL_PATH, shipped_network
from napari_histonuclei.segmentation.brightfield import require_brightfield
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.network_method import ThoroughMethod
from napari_histonuclei.segmentation.outline import Outliner
from napari_histonuclei.segmentation.pieces import sigmoid

METHODS = ["network", "stages"]
NOISE = np.random.default_rng(0).normal(0, 3, (300, 300, 3))


@pytest.mark.parametrize(
    ("options", "least"), [({}, 0.9), ({"thorough": True}, 0.9), ({"method": "stages"}, 0.75)]
)
def test_known_nuclei_are_found(options, least, tissue):
    nuclei = hn.segment(tissue.image, **options)
    assert nuclei.labels.dtype == np.uint32
    assert hn.score(tissue.nuclei, nuclei)["aji"] > least
    assert list(nuclei.confidence) == nuclei.ids.tolist()


@pytest.mark.parametrize("magnification", [10, 20, 40, 100])
def test_the_scale_is_estimated_but_never_measured_with(magnification, tissue):
    zoom = magnification / 40
    rgb = cv2.resize(
        tissue.image.read(),
        None,
        fx=zoom,
        fy=zoom,
        interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC,
    )
    nuclei = hn.segment(rgb)
    assert nuclei.pixel_size.source == "estimate"
    assert 1 / 1.6 < nuclei.pixel_size.magnification / magnification < 1.6
    assert len(nuclei) == pytest.approx(len(tissue.nuclei), rel=0.12)
    assert not any("_um" in name for name in hn.measure(rgb, nuclei))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [255, 235, 180, 0])
def test_blank_glass_has_no_nuclei(method, level):
    assert (
        len(hn.segment((level + NOISE * (level > 0)).clip(0, 255).astype(np.uint8), method=method))
        == 0
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (7, 3), (33, 49)])
def test_tiny_images_keep_their_shape(method, shape, tissue):
    assert (
        hn.segment(tissue.image.read()[: shape[0], : shape[1]], method=method).labels.shape == shape
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "change", [lambda rgb: 255 - (255 - rgb) // 2, lambda rgb: rgb[..., 0]], ids=["pale", "grey"]
)
def test_pale_and_grey_images_still_work(method, change, tissue):
    assert (
        hn.score(
            tissue.nuclei, hn.segment(change(tissue.image.read()), method=method, pixel_size=0.25)
        )["f1"]
        > 0.8
    )


@pytest.mark.parametrize("colour", [(0, 0, 1), (1, 1, 1), (0.2, 1, 0.6)])
def test_fluorescence_is_refused(colour, tissue):
    glow = (tissue.nuclei.labels > 0)[..., None] * 190 * np.array(colour) + 12
    with pytest.raises(hn.HistonucleiError, match="fluorescence"):
        hn.segment(glow.astype(np.uint8))


def test_a_black_border_is_not_taken_for_fluorescence(tissue):
    nuclei = hn.segment(
        np.pad(tissue.image.read(), ((200, 200), (200, 200), (0, 0))), pixel_size=0.25
    )
    assert len(nuclei) == pytest.approx(len(tissue.nuclei), rel=0.1)


def test_no_real_brightfield_image_is_refused(data):
    paths = [*data.glob("nuclei/*-train/images/*"), *data.glob("diagnosis/*/*/*.jpg")]
    assert len(paths) > 100
    for path in paths:
        require_brightfield(hn.open_image(path))


@pytest.mark.parametrize(
    ("method", "side"), [*itertools.product(METHODS, [150, 333]), ("thorough", 333)]
)
def test_tiles_reassemble_to_the_whole(method, side, data):
    image = hn.open_image(data / "nuclei/monuseg-train/images/TCGA-AR-A1AS-01Z-00-DX1.jpg", 0.25)
    settings = hn.Settings(thorough=True) if method == "thorough" else hn.Settings(method=method)
    outliner = Outliner.prepare(image, settings)
    tiled, whole = (
        outliner.assemble(map(outliner, outliner.tiles(side=side)), settings),
        hn.segment(image, settings=settings),
    )
    assert hn.score(whole, tiled)["pq"] >= 0.995


def test_sensitivity_size_and_regions_select(tissue):
    def run(regions=None, **settings):
        return hn.segment(tissue.image, settings=hn.Settings(**settings), regions=regions)

    assert len(run(sensitivity=0)) < len(run()) <= len(run(sensitivity=1))
    diameters = (
        2
        * np.sqrt(find_extents(run(min_diameter_um=6, max_diameter_um=8).labels).areas / np.pi)
        / 4
    )
    assert 6 <= diameters.min() < diameters.max() <= 8
    left = run(Regions([Region("left", box(0, 0, 280, 480))], tissue.image.shape))
    assert len(left) == (find_extents(run().labels).centroids[:, 1] + 0.5 <= 280).sum()


def test_the_network_is_small_and_gives_its_activations():
    assert MODEL_PATH.stat().st_size < 5e6
    shapes = [
        level.shape for level in shipped_network().activations(np.zeros((50, 64, 3), np.uint8))
    ]
    assert shapes == [(16, 25, 32), (48, 13, 16), (80, 7, 8), (112, 4, 4)]


def test_the_second_look_is_another_network_and_turns_with_the_image(tissue):
    network, rgb = shipped_network(), tissue.image.read()[:96, :128]
    first, second = network.maps(rgb), network.wide_maps(rgb)
    nuclear = first[0] > 2
    assert np.abs(second - first)[2:, nuclear].mean() < 0.5
    turned = np.rot90(network.wide_maps(np.rot90(rgb)), -1, (1, 2))
    assert np.allclose([turned[0], turned[3], -turned[2]], second[[0, 2, 3]], atol=1e-3)
    upturned = network.wide_maps(rgb[::-1], mirrored=True)[:, ::-1]
    assert np.allclose([upturned[0], -upturned[2], upturned[3]], second[[0, 2, 3]], atol=1e-3)
    one_look = np.mean([np.rot90(network.maps(np.rot90(rgb, n))[0], -n) for n in range(4)], 0)
    assert np.abs(second[0] - one_look).mean() > 0.05


def test_a_default_run_takes_a_quick_look_towards_the_thorough_maps(tissue):
    network, rgb = shipped_network(), tissue.image.read()[:256, :256]
    first, quick, thorough = network.first_maps(rgb), network.maps(rgb), network.wide_maps(rgb)
    nuclear = thorough[0] > 0
    assert (
        np.abs(quick - thorough)[2:, nuclear].mean()
        < 0.9 * np.abs(first - thorough)[2:, nuclear].mean()
    )


@pytest.mark.parametrize("step", [20, 40, 48, 77])
def test_the_closer_look_lies_on_the_usual_one(step):
    grid, centre = Grid(step), np.array([3.4, 4.3]) * step
    distance = np.hypot(*(np.indices((7 * step, 7 * step)) + 0.5 - centre[:, None, None]))
    image = as_image(np.rint(255 * sigmoid(4 * (distance / step - 0.5) * 8)).astype(np.uint8))

    class Exact:
        def wide_maps(self, rgb, mirrored=False):
            dark = 0.5 - cv2.resize(rgb[..., 0] / 255, None, fx=0.5, fy=0.5)
            places = np.indices(dark.shape)
            middle = (places * (dark + 0.5)).sum((1, 2), keepdims=True) / (dark + 0.5).sum()
            return np.array([dark, dark, *(middle - places)], np.float32)

    window = Window(step, 2 * step, 6 * step, 7 * step)
    usual = Exact().wide_maps(grid.read(image, window))
    closer = ThoroughMethod(Exact(), grid, image, 0.25)._closer_maps(window, usual.shape[1:])
    assert np.abs(closer - usual)[:, usual[0] > -0.4].max() < 0.12


@pytest.mark.parametrize(("is_soft", "least"), [(False, 0.69), (True, 0.55)])
def test_a_coarse_image_is_enlarged_only_as_far_as_helps(is_soft, least, data):
    path = "nuclei/monuseg-train/{}/TCGA-AR-A1AS-01Z-00-DX1.{}"
    rgb = hn.open_image(data / path.format("images", "jpg")).read()
    truth = cv2.imread(str(data / path.format("labels", "png")), cv2.IMREAD_UNCHANGED)[2::4, 2::4]
    rgb = cv2.resize(rgb, truth.shape, interpolation=cv2.INTER_AREA)
    if is_soft:
        rgb = (cv2.GaussianBlur(rgb, (0, 0), 1.2) / 4 + rgb.mean((0, 1)) * 0.75).astype(np.uint8)
    assert hn.score(truth, hn.segment(rgb, pixel_size=1))["aji"] > least


def test_cancelling_stops_the_run(tissue):
    def cancel(share):
        raise Cancelled

    with pytest.raises(Cancelled):
        hn.segment(tissue.image, progress=cancel)


def test_arrays_of_other_depths_give_the_same_nuclei(tissue):
    rgb = tissue.image.read()
    for same in (rgb / 255, rgb.astype(np.uint16) * 257):
        assert np.array_equal(as_image(same).read(), rgb)
    with pytest.raises(hn.HistonucleiError, match="stack"):
        hn.segment(np.zeros((5, 40, 40)))
