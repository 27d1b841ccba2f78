import numpy as np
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
