import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.geometry import shape

import napari_histonuclei as hn
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.annotations import read_annotations
from napari_histonuclei.files.geojson import nucleus_features, write_geojson
from napari_histonuclei.files.labels import read_labels
from napari_histonuclei.files.polygons import area_mask, paint_areas, trace_polygons, valid_area
from tests.helpers import discs, label_images

SQUARE = {"type": "Polygon", "coordinates": [[[1, 1], [4, 1], [4, 3], [1, 3], [1, 1]]]}


@given(label_images)
def test_any_labels_give_valid_polygons_that_paint_back_exactly(labels):
    polygons = trace_polygons(labels)
    assert all(
        polygon.is_valid and polygon.area == (labels == n).sum() for n, polygon in polygons.items()
    )
    assert np.array_equal(paint_areas(polygons.items(), labels.shape), labels)


@given(st.lists(st.tuples(st.floats(-5, 25), st.floats(-5, 25)), min_size=3, max_size=8))
def test_filling_agrees_with_shapely(points):
    area = valid_area(shapely.Polygon(points))
    y, x = np.indices((20, 20)) + 0.5
    on_edge = shapely.dwithin(area.boundary, shapely.points(x, y), 1e-6)
    assert (
        on_edge | (area_mask(area, Window(0, 0, 20, 20)) == shapely.contains_xy(area, x, y))
    ).all()


def test_what_we_write_is_what_qupath_reads(tissue, tmp_path):
    labels = discs((480, 560), (50, 50, 5), (50, 50, 20), (200, 200, 9))
    labels[300:305, 300:305] = 3
    classes = {2: 'tumour "A"'}
    features = nucleus_features(labels, classes, [hn.measure(tissue.image, labels)])
    write_geojson(path := tmp_path / "a.geojson", labels.shape, features)
    _, ring, in_two = json.loads(path.read_text())["features"]
    assert len(shape(ring["geometry"]).interiors) == 1
    assert in_two["geometry"]["type"] == "MultiPolygon"
    properties = ring["properties"]
    assert properties["objectType"] == "detection"
    assert properties["classification"] == {"name": 'tumour "A"', "color": [255, 214, 0]}
    assert properties["measurements"]["area_um2"] == (labels == 2).sum() / 16
    back = hn.read_nuclei(path)
    assert np.array_equal(back.labels, labels)
    assert back.classes == classes


def test_every_real_label_image_survives_geojson(data, tmp_path):
    paths = sorted(data.glob("nuclei/*/labels/*.png"))
    assert paths
    for path in paths:
        labels = read_labels(path)
        write_geojson(tmp_path / "a.geojson", labels.shape, nucleus_features(labels, {}))
        assert np.array_equal(hn.read_nuclei(tmp_path / "a.geojson").labels, labels), path


def test_a_cell_gives_its_nucleus_and_annotations_become_regions(tmp_path):
    big = shapely.geometry.mapping(shapely.box(0, 0, 6, 6))
    cell = {
        "type": "feature",  # shapely would take it for a bare geometry
        "id": "PathCellObject",
        "geometry": big,
        "nucleusGeometry": SQUARE,
        "properties": {"classification": {"names": ["Tumor", "Positive"]}, "measurements": []},
    }
    ignored = {
        "type": "Feature",
        "geometry": big,
        "properties": {"classification": {"name": "Ignore*"}},
    }
    (path := tmp_path / "a.json").write_text(json.dumps([cell, ignored]), "utf-8-sig")
    nuclei = hn.read_nuclei(path, (8, 8))
    assert np.argwhere(nuclei.labels).tolist() == [[y, x] for y in (1, 2) for x in (1, 2, 3)]
    assert nuclei.classes == {1: "Tumor: Positive"}
    assert hn.read_regions(path, (8, 8)).allowed.area == 64 - 36


def test_qupaths_frame_round_drawn_nuclei_is_no_nucleus(tmp_path):
    frame = {"classification": {"name": "Region*"}}
    features = [
        {"type": "Feature", "geometry": SQUARE, "properties": {}},
        {
            "type": "Feature",
            "geometry": shapely.box(0, 0, 9, 9).__geo_interface__,
            "properties": frame,
        },
    ]
    (path := tmp_path / "a.geojson").write_text(json.dumps(features))
    assert np.count_nonzero(hn.read_nuclei(path, (9, 9)).labels) == 6


def test_imagescope_ellipses_ids_and_negative_pens(tmp_path):
    def region(number, kind, negative, *corners):
        vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in corners)
        attributes = f'Id="{number}" Type="{kind}" NegativeROA="{negative}"'
        return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"

    regions = region(7, 2, 0, (10, 10), (50, "30,0")) + region(8, 1, 1, (0, 0), (5, 5))
    (path := tmp_path / "a.XML").write_text(
        f'<Annotations><Annotation Name="gland">{regions}</Annotation></Annotations>'
    )
    nuclei = hn.read_nuclei(path, (60, 60))
    assert nuclei.classes == {7: "gland"}
    assert (nuclei.labels == 7).sum() == pytest.approx(np.pi * 20 * 10, rel=0.02)
    assert [r.excluded for r in hn.read_regions(path, (60, 60)).members] == [False, True]


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("asap/asap-dot.xml", ["MultiPoint"]),
        ("asap/asap-polygon.xml", ["Polygon"]),
        ("qupath/holed.geojson", ["Polygon"]),
        ("qupath/qupath-line.json", ["LineString"]),
        ("qupath/qupath-multipoint.json", ["MultiPoint"]),
        ("qupath/qupath-polygon.json", ["Polygon"]),
        ("qupath/qupath-polygon-cell-classified.json", ["Polygon"] * 4),
        ("qupath/qupath05.geojson", ["Polygon"] * 3),
        ("qupath/test_cell_detections.geojson", ["Polygon"] * 2),
    ],
)
def test_real_annotation_files(name, kinds, data):
    assert [a.geometry.geom_type for a in read_annotations(data / "formats" / name)] == kinds


def test_real_imagescope_outlines_match_their_label_image(data):
    (path,) = (data / "formats/imagescope").glob("*.xml")
    truth = read_labels(data / f"nuclei/monuseg-test/labels/{path.stem}.png")
    assert hn.score(truth, hn.read_nuclei(path, truth.shape))["f1"] > 0.98


def test_real_brecahad_dots_need_their_image(data):
    path = data / "formats/brecahad/Case_1-01.json"
    dot = read_annotations(path, (1024, 1360))[0]
    assert (dot.class_name, round(dot.geometry.x), round(dot.geometry.y)) == (
        "apoptosis",
        1002,
        867,
    )
    with pytest.raises(hn.HistonucleiError, match="name the image"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
        ("a.xml", "<svg/>", "neither"),
        ("a.xml", "<Annotations><Annot", "damaged"),
        ("a.json", '{"type": "Feature", "geom', "line 1"),
        ("a.json", '{"a": 1}', "not GeoJSON"),
        ("a.json", '{"type": "Point", "coordinates": [1e300, 0]}', "far outside"),
        ("a.json", '{"type": "Point", "coordinates": [500, 0]}', "another image"),
        ("a.json", "[" * 100_000, "damaged"),
    ],
    ids=range(8),
)
def test_damaged_annotations_are_named(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(hn.HistonucleiError, match=f"{name}.*{cause}"):
        hn.read_nuclei(tmp_path / name, (10, 10))


JSON = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.sampled_from(["Feature", "Polygon", "Point", "FeatureCollection"])
    | st.just(SQUARE),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "type",
                    "geometry",
                    "properties",
                    "features",
                    "coordinates",
                    "classification",
                    "measurements",
                    "name",
                ]
            ),
            inner,
        )
    ),
)


@given(JSON, JSON)
def test_any_json_gives_nuclei_or_our_own_error(tmp_path_factory, geometry, properties):
    path = tmp_path_factory.mktemp("fuzz") / "a.geojson"
    path.write_text(json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}))
    try:
        assert hn.read_nuclei(path, (10, 10)).labels.shape == (10, 10)
    except hn.HistonucleiError as error:
        assert "a.geojson" in str(error)
