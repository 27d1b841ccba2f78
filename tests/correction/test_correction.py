import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_histonuclei as hn
from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.labels import find_extents
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.doubt import doubt
from napari_histonuclei.correction.rerun import rerun_step, rerun_tile
from napari_histonuclei.correction.work import Edit, State, Work
from napari_histonuclei.measurement.live_table import LiveTable, in_order_of_id
from napari_histonuclei.measurement.neighbourhood import measure_neighbourhood
from napari_histonuclei.measurement.table import measure_all
from napari_histonuclei.segmentation.outline import Outliner
from tests.helpers import discs, iou

SHAPE = (60, 560)  # two chunks wide
CIRCLES = [(30, 490, 10), (30, 512, 10), (30, 540, 8)]
START = discs(SHAPE, *CIRCLES)
WHOLE = Window.whole(SHAPE)


def stroke(*points):
    return np.array(points, float)


def rerun(work, found):
    step = rerun_step(
        work, WHOLE, found, np.full(found.max(), 0.9), lambda points: WHOLE.holds(*points.T)
    )
    work.apply(step)
    return np.asarray(work.labels)


POINT = st.tuples(st.integers(10, 50), st.integers(470, 559))
ACTIONS = st.lists(
    st.tuples(
        st.sampled_from(["delete", "merge", "split", "paint", "class", "rerun", "undo"]),
        POINT,
        POINT,
    ),
    max_size=8,
)


def act(work, name, a, b):
    if name == "paint":
        window = Window(a[0], a[1], a[0] + 5, a[1] + 5).clipped(SHAPE)
        work.correct(Edit(window, np.full(window.shape, b[0] % 5, np.uint32)))
    elif name == "class":
        work.classify(tools.nuclei_along(work, stroke(a, b)).tolist(), f"class {a[0] % 2}")
    elif name == "rerun":
        rerun(work, discs(SHAPE, (*a, 9), (30, 512, 11)))
    elif name == "undo":
        work.undo()
    elif edit := getattr(tools, name)(work, stroke(a, b)):
        work.correct(edit)


@given(ACTIONS)
def test_any_edits_undone_restore_the_start_and_redone_the_end(actions):
    work = Work.of(START)
    start = work.state.copy()
    for action in actions:
        act(work, *action)
    for _ in actions:
        work.redo()
    end = work.state.copy()
    for _ in actions:
        work.undo()
    assert work.state == start
    for _ in actions:
        work.redo()
    assert work.state == end


@given(ACTIONS)
def test_the_live_table_equals_measuring_afresh(actions):
    image, work = (
        as_image(np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)),
        Work.of(START),
    )
    table = LiveTable(*measure_all(image, work.labels))
    work.listeners.append(
        lambda change: table.update(
            work.labels, table.affected(work.labels, change.windows, change.reshaped)
        )
    )
    lent, at_first = table.lend(), in_order_of_id(table.columns)
    for action in actions:
        act(work, *action)
    np.testing.assert_equal(lent, at_first)
    fresh = table.measurer.measure(work.labels, work.labels.extents())
    for name, values in (fresh | measure_neighbourhood(fresh, table.measurer.scale_um)).items():
        assert in_order_of_id(table.columns)[name] == pytest.approx(values, abs=1e-5), name


@given(ACTIONS, POINT)
def test_no_rerun_touches_a_corrected_nucleus_or_a_class(actions, place):
    work = Work.of(START)
    for action in actions:
        act(work, *action)
    before, state = np.asarray(work.labels), work.state.copy()
    after = rerun(work, discs(SHAPE, (*place, 14), *CIRCLES))
    assert all(np.array_equal(after == label, before == label) for label in state.corrected)
    assert work.state.classes == state.classes
    assert set(state.classes) <= set(after.ravel().tolist())


def test_a_click_adds_the_nucleus_under_it(tissue):
    truth, extents = tissue.nuclei.labels, find_extents(tissue.nuclei.labels)
    overlaps = []
    for label, centroid in zip(extents.ids[:25], extents.centroids, strict=False):
        work = Work.of(np.where(truth == label, 0, truth))
        work.correct(tools.add(work, tissue.image, 0.25, centroid))
        labels = np.asarray(work.labels)
        overlaps.append(iou(labels == labels.max(), truth == label))
        assert np.array_equal(
            labels[(truth > 0) & (truth != label)], truth[(truth > 0) & (truth != label)]
        )
    assert np.median(overlaps) > 0.8
    assert tools.add(work, tissue.image, 0.25, centroid) is None
    assert tools.add(work, tissue.image, 0.25, np.array([-5.0, 3])) is None


@pytest.mark.parametrize("whose", ["automatic", "corrected", "classes", "imported"])
def test_an_added_nucleus_takes_its_pixels_from_automatic_outlines_alone(whose, tissue):
    extents = find_extents(tissue.nuclei.labels)
    roomy = extents.areas * (np.abs(extents.centroids - 240).max(1) < 150)
    row, column = centroid = extents.centroids[roomy.argmax()]
    nucleus = tissue.nuclei.labels == extents.ids[roomy.argmax()]
    fragment, overreaching = (row, column - 8, 4), (row, column + 34, 30)
    before = discs(nucleus.shape, fragment, overreaching)
    state = State.of(hn.Nuclei(before, confidence={} if whose == "imported" else {1: 0.9, 2: 0.9}))
    getattr(state, whose, {}).update({1: "kept", 2: "kept"})
    work = Work(state)
    work.correct(tools.add(work, tissue.image, 0.25, centroid))
    after = np.asarray(work.labels)
    if whose == "automatic":
        assert np.unique(after).tolist() == [0, 2, 3]
        assert iou(after == 3, nucleus) > 0.85
    else:
        assert np.array_equal(after[before > 0], before[before > 0])
    work.undo()
    assert np.array_equal(work.labels, before)


def test_an_added_nucleus_leaves_no_neighbour_in_two_pieces(tissue, monkeypatch):
    before = np.zeros(tissue.image.shape, np.uint32)
    before[10:20, 10:60] = 1
    band = Window(0, 50, 30, 56)
    monkeypatch.setattr(tools, "outline_at", lambda *_: (band, np.ones(band.shape, bool)))
    work = Work(State.of(hn.Nuclei(before, confidence={1: 0.9})))
    work.correct(tools.add(work, tissue.image, 0.25, np.array([25, 52])))
    assert work.labels[15:16, 48:61].tolist() == [[1, 1, *[2] * 10, 0]]


def test_a_class_that_no_dock_has_listed_is_renamed_too():
    work = Work(State.of(hn.Nuclei(START, classes={1: "tumor", 2: "immune"})))
    work.rename_class("tumor", "tumour")
    assert work.state.classes == {1: "tumour", 2: "immune"}


def test_merging_closes_the_gap_and_keeps_a_class():
    work = Work.of(START)
    work.classify([2], "tumour")
    work.correct(tools.merge(work, stroke((30, 490), (30, 512))))
    assert np.asarray(work.labels)[30, 480:523].tolist() == [1] * 43
    assert work.state.classes == {1: "tumour"}


@pytest.mark.parametrize(
    "cut", [[(10, 514), (50, 514)], [(26, 514), (34, 514)]], ids=["through", "short"]
)
def test_splitting_loses_no_pixel_and_shares_the_class(cut):
    work = Work.of(START)
    work.classify([2], "tumour")
    work.correct(tools.split(work, stroke(*cut)))
    labels = np.asarray(work.labels)
    assert (labels[30, 505], labels[30, 520]) == (2, 4)
    assert np.array_equal(labels > 0, START > 0)
    assert work.state.classes == {2: "tumour", 4: "tumour"}


def test_corrections_outlast_reruns_that_find_other_things():
    work = Work.of(START)
    work.correct(tools.delete(work, stroke((30, 540))))
    work.correct(tools.split(work, stroke((10, 490), (50, 490))))
    work.classify([2], "immune")
    assert set(rerun(work, np.zeros(SHAPE, np.uint32)).ravel()) == {0, 1, 2, 4}
    labels = rerun(work, discs(SHAPE, (30, 541, 9), (30, 513, 9), (30, 490, 10), (30, 100, 7)))
    assert labels[30, 540] == 0
    assert {labels[30, 485], labels[30, 495]} == {1, 4}
    assert np.array_equal(labels == 2, discs(SHAPE, (30, 513, 9)) > 0)
    assert labels[30, 100] == 5


def test_a_rerun_in_tiles_with_the_other_method_keeps_ids(tissue):
    nuclei = hn.segment(tissue.image)
    work, settings = Work(State.of(nuclei)), hn.Settings(method="stages")
    outliner = Outliner.prepare(tissue.image, settings)
    for tile in outliner.tiles(side=150):
        rerun_tile(work, outliner(tile), settings, None, "run")
    labels = np.asarray(work.labels)
    assert hn.score(hn.segment(tissue.image, settings=settings), labels)["pq"] > 0.98
    assert (labels == nuclei.labels)[(labels > 0) & (nuclei.labels > 0)].mean() > 0.93
    work.undo()
    assert np.array_equal(work.labels, nuclei.labels)


def test_ids_do_not_run_out():
    work = Work.of(np.array([[1, 2**32 - 1, 0]], np.uint32))
    assert work.new_ids(2).tolist() == [2, 3]


def test_a_fused_pair_is_the_most_doubtful_until_it_is_corrected():
    fused = np.where(START == 2, 1, START)
    fused[30, 490:512] = 1
    work = Work.of(fused)
    columns = measure_all(as_image(np.zeros(SHAPE, np.uint8)), fused)[1]
    assert doubt(columns, work.state).argmax() == 0
    work.state.corrected[1] = True
    assert doubt(columns, work.state).argmax() == 1
