import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import Polygon, box

from napari_histonuclei.core.regions import Region, Regions


def test_the_smaller_region_wins_and_exclusions_come_off():
    members = [
        Region("tissue", box(0, 0, 80, 80)),
        Region("tumour", box(0, 0, 20, 20)),
        Region("fold", box(70, 0, 100, 10), True),
    ]
    regions = Regions(members, (100, 100))
    assert {name: area.area for name, area in regions.named.items()} == {
        "tissue": 5900,
        "tumour": 400,
    }
    points = np.array([[5, 5], [50, 50], [5, 75], [90, 90]])
    assert regions.names_at(points).tolist() == ["tumour", "tissue", "", ""]
    assert regions.allow(points).tolist() == [True, True, False, False]
    assert regions.only_exclusions().allow(points).tolist() == [True, True, False, True]


def test_drawn_and_predicted_regions_restrict_one_another():
    drawn = [Region("left", box(0, 0, 50, 100))]
    top, absent = (
        Region("top", box(0, 0, 100, 10), predicted=True),
        Region("x", Polygon(), False, True),
    )
    regions = Regions([*drawn, top, absent], (100, 100))
    assert {n: area.area for n, area in regions.named.items()} == {"left / top": 500, "left / x": 0}
    points = np.array([[5, 5], [5, 75], [50, 5]])
    assert regions.allow(points).tolist() == [True, False, False]
    assert not Regions([absent], (100, 100)).allow(points).any()


@given(st.lists(st.tuples(*[st.integers(-3, 12)] * 2, st.integers(1, 9), st.sampled_from("abcx"))))
def test_each_allowed_pixel_counts_for_one_name(squares):
    members = [Region(n, box(x, y, x + side, y + side), n == "x") for x, y, side, n in squares]
    regions, pixels = Regions(members, (14, 15)), np.argwhere(np.ones((14, 15)))
    names = regions.names_at(pixels)
    for name, area in regions.named.items():
        assert (names == name).sum() == pytest.approx(area.area)
    if regions.named:
        assert np.array_equal(names != "", regions.allow(pixels))
