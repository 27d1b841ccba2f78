import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from shapely import box
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops_table, shannon_entropy

import napari_histonuclei as hn
from napari_histonuclei.core.labels import find_extents, relabel
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.measurement.summary import summarise
from napari_histonuclei.stains.separation import mix, optical_density, separate, to_grey
from tests.helpers import discs, label_images

SHAPES = {
    "area": "area_px2",
    "perimeter": "perimeter_px",
    "axis_major_length": "major_axis_px",
    "axis_minor_length": "minor_axis_px",
    "eccentricity": "eccentricity",
    "solidity": "solidity",
    "extent": "extent",
    "centroid-0": "y",
    "centroid-1": "x",
}


def assert_shapes_agree(table, labels):
    theirs = regionprops_table(labels, properties={name.split("-")[0] for name in SHAPES})
    for their_name, name in SHAPES.items():
        assert table[name].to_numpy() == pytest.approx(theirs[their_name], abs=1e-6), name


@given(label_images)
def test_any_labels_measure_as_in_scikit_image_and_give_no_nan(labels):
    rgb = np.random.default_rng(0).integers(0, 256, (*labels.shape, 3), np.uint8)
    table, ids = hn.measure(rgb, labels), find_extents(labels).ids
    assert table["label"].tolist() == ids.tolist()
    assert np.isfinite(table.to_numpy(float)).all()
    assert_shapes_agree(table, relabel(labels, ids, np.arange(1, len(ids) + 1)))


def test_real_nuclei_measure_as_in_scikit_image(data):
    rgb = hn.open_image(data / "nuclei/consep-train/images/train_1.jpg").read()
    labels = hn.read_nuclei(data / "nuclei/consep-train/labels/train_1.png").labels
    table = hn.measure(rgb, labels)
    assert_shapes_agree(table, labels)
    names = [f"intensity_{name}" for name in ("mean", "std", "min", "max")]
    theirs = regionprops_table(labels, separate(optical_density(rgb))[..., 0], names)
    for name in names:
        assert table[name.replace("intensity", "haematoxylin") + "_od"].to_numpy() == pytest.approx(
            theirs[name], abs=1e-5
        )


def test_grey_levels_and_texture_agree_with_the_libraries(tissue):
    rgb = tissue.image.read()[:30, :40]
    (row,) = hn.measure(rgb, np.ones((30, 40), np.uint32)).to_dict("records")
    grey = to_grey(rgb)
    expected = {
        "mean": grey.mean(),
        "std": grey.std(),
        "skewness": stats.skew(grey, None),
        "kurtosis": stats.kurtosis(grey, None),
        "entropy_bits": shannon_entropy(grey),
    }
    assert {name: row[f"grey_{name}"] for name in expected} == pytest.approx(expected)
    matrix = graycomatrix(grey >> 4, [1], [0, np.pi / 2], 16, symmetric=True).sum(3, keepdims=True)
    for name in ("contrast", "correlation", "energy", "homogeneity"):
        assert row[f"texture_{name}"] == pytest.approx(graycoprops(matrix, name)[0, 0])


def test_ring_chromatin_and_neighbourhood_have_their_known_values():
    labels = discs((200, 600), (100, 100, 12), (100, 160, 12), (100, 590, 6))
    clumps = discs((200, 600), (100, 95, 2), (100, 105, 2)) > 0
    amounts = np.dstack([np.where(clumps, 1.2, 0.5 * (labels > 0)), 0.3 * (labels == 0)])
    table = hn.measure(mix(amounts.astype(np.float32)), labels, pixel_size=0.25)
    first = table.iloc[0]
    assert len(table.columns) > 50
    assert first["area_um2"] == (labels == 1).sum() / 16
    assert first["cytoplasm_eosin_mean_od"] == pytest.approx(0.3, abs=0.01)
    assert first["nucleus_to_cell_ratio"] == pytest.approx((12 / 24) ** 2, abs=0.01)
    assert (first["heterochromatin_clumps"], first["heterochromatin_area_um2"]) == (
        2,
        clumps.sum() / 16,
    )
    assert first["heterochromatin_rim_share"] == 0
    assert table["nearest_neighbour_um"].tolist() == [15, 15, 100]
    assert table["neighbourhood_density_per_mm2"].to_numpy() == pytest.approx(
        np.array([2, 2, 1]) / (np.pi * 0.025**2)
    )


def test_the_summary_counts_by_region_and_class():
    labels = discs((100, 200), (50, 20, 5), (50, 60, 5), (50, 150, 5), (50, 190, 5))
    members = [Region("left", box(0, 0, 100, 100)), Region("right", box(100, 0, 180, 100))]
    regions = Regions(members, labels.shape)
    nuclei = hn.Nuclei(labels, classes={1: "a", 2: "b", 3: "a"})
    table = hn.measure(np.zeros(labels.shape, np.uint8), nuclei, pixel_size=1, regions=regions)
    assert table["region"].tolist() == ["left", "left", "right", ""]
    summary = summarise(table, labels.shape, 1, regions).set_index(["region", "class"])
    assert summary.loc[("(all)", "(all)"), ["nuclei", "area_mm2"]].tolist() == pytest.approx(
        [3, 0.018]
    )
    assert summary.loc[("left", "a"), ["nuclei", "density_per_mm2"]].tolist() == pytest.approx(
        [1, 100]
    )
    assert summary.loc[("right", "b"), "nuclei"] == 0


def test_a_table_marks_the_nuclei_that_the_summary_leaves_out():
    labels = discs((100, 200), (50, 20, 5), (50, 150, 5))
    regions = Regions([Region("fold", box(0, 0, 100, 100), excluded=True)], labels.shape)
    table = hn.measure(np.zeros(labels.shape, np.uint8), labels, regions=regions)
    assert table["excluded"].tolist() == [True, False]
    assert summarise(table, labels.shape, None, regions)["nuclei"].tolist() == [1]


def test_labels_of_another_size_are_refused(tissue):
    with pytest.raises(hn.HistonucleiError, match="560 × 480"):
        hn.measure(tissue.image, np.zeros((5, 5), np.uint32))
