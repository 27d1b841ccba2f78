import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from shapely import box

import napari_histonuclei as hn
from napari_histonuclei.core.labels import find_extents
from napari_histonuclei.core.regions import Region
from napari_histonuclei.files.labels import write_labels
from tests.helpers import discs, iou


def centre(labels, label):
    return np.argwhere(labels == label).mean(0).round().astype(int)


def test_every_tool_and_the_brush_share_one_undo(outlined, tissue):
    user, truth = outlined, tissue.nuclei.labels
    measure, _ = user.dock("Measure"), user.dock("Correct")
    layer, place = user.session.view.layer, centre(truth, 12)
    states = [truth.copy()]

    def note(count):
        assert measure.table.rows.rowCount() == len(tissue.nuclei) + count
        assert np.array_equal(layer.data, user.session.work.labels)
        states.append(layer.data.copy())

    user.key("D")
    user.click(layer, place)
    note(-1)
    user.key("A")
    user.click(layer, place)
    note(0)
    assert iou(layer.data == layer.data[tuple(place)], truth == 12) > 0.75
    user.key("S")
    user.drag(layer, place - (7, 0), place, place + (7, 0))
    note(1)
    user.key("W")
    user.drag(layer, place - (0, 5), place, place + (0, 5))
    note(0)
    layer.mode, layer.selected_label = "paint", 9000
    glass = np.argwhere(tissue.tissue[30:-30, 30:-30] == 3)[900] + 30
    user.drag(layer, glass, glass + 3, glass + 6)
    note(1)
    for state in states[-2::-1]:
        user.key("Z", control=True)
        assert np.array_equal(layer.data, state)
    assert measure.table.rows.rowCount() == len(tissue.nuclei)
    layer.redo()
    assert np.array_equal(layer.data, states[1])


def test_what_is_drawn_matches_the_labels_after_an_edit(outlined, tissue):
    dock = outlined.dock("Correct")
    before = outlined.viewer.screenshot(flash=False)
    dock.use("Delete", centre(tissue.nuclei.labels, 12)[None])
    edited = outlined.viewer.screenshot(flash=False)
    outlined.session.view.layer.refresh()
    assert not np.array_equal(before, edited)
    assert np.array_equal(edited, outlined.viewer.screenshot(flash=False))


def test_a_rerun_keeps_corrections_and_can_itself_be_undone(outlined, tissue):
    layer, place = outlined.session.view.layer, centre(tissue.nuclei.labels, 12)
    outlined.dock("Correct").use("Delete", place[None])
    corrected = layer.data.copy()
    outlined.press(outlined.dock("Segment"), "Run")
    assert not np.array_equal(layer.data, corrected)
    assert layer.data[tuple(place)] == 0
    layer.undo()
    assert np.array_equal(layer.data, corrected)


def test_any_labels_layer_can_be_corrected_even_of_a_small_type(window):
    layer = window.viewer.add_labels(
        (discs((80, 80), (40, 40, 20)) * 255).astype(np.uint8), scale=(3, 3)
    )
    dock = window.dock("Correct")
    window.press(dock, "Split (S)")
    window.drag(layer, (10, 40), (40, 40), (70, 40))
    assert np.unique(layer.data).tolist() == [0, 255, 256]
    assert "Open the image" in window.dock("Measure").message.text()


def test_next_doubtful_visits_each_nucleus_once(outlined):
    dock, visited = outlined.dock("Correct"), set()
    for _ in range(3):
        outlined.press(dock, "Next doubtful (N)")
        layer = outlined.session.view.layer
        visited.add(layer.selected_label)
        middle = layer.world_to_data(outlined.viewer.scene.camera.center[-2:])
        assert np.abs(middle - centre(layer.data, layer.selected_label)).max() <= 1
    assert len(visited) == 3


def test_the_table_and_the_canvas_are_linked_when_ids_have_gaps(window, tissue):
    window.viewer.add_image(tissue.image.read())
    layer = window.viewer.add_labels(labels := tissue.nuclei.labels * np.uint32(1001))
    table = window.dock("Measure").table
    table.sortByColumn(table.rows.names.index("area_px2"), Qt.SortOrder.DescendingOrder)
    window.click(layer, centre(labels, 12012))
    assert table.rows.ids[table.currentIndex().row()] == 12012
    table.selectRow(0)
    extents = find_extents(labels)
    assert layer.selected_label == extents.ids[extents.areas.argmax()]


@pytest.mark.parametrize("long", [10, 10_000])
def test_a_table_stays_sorted_by_class_through_an_edit(long, outlined, monkeypatch):
    for module in ("measuring", "widgets.table_model"):
        monkeypatch.setattr(f"napari_histonuclei.plugin.{module}.LONG_TABLE", long)
    work, table = outlined.session.work, outlined.dock("Measure").table
    extents = work.labels.extents()
    work.classify(extents.ids[::2].tolist(), "b")
    work.predict(dict.fromkeys(extents.ids[::3].tolist(), "a"))
    outlined.settle()
    table.sortByColumn(table.rows.names.index("class"), Qt.SortOrder.DescendingOrder)
    outlined.dock("Correct").use("Delete", extents.centroids[20:21])
    outlined.settle()
    shown = [table.rows.index(row, 1).data() for row in range(table.rows.rowCount())]
    left = work.labels.extents().ids.tolist()
    assert len(left) == len(extents.ids) - 1
    assert shown == sorted((work.state.all_classes.get(label, "") for label in left), reverse=True)


def test_another_plugins_labels_share_the_images_pixel_size_and_regions(window, tissue):
    window.viewer.add_image(tissue.image.read())
    window.viewer.add_labels(tissue.nuclei.labels.copy())
    measure, segment = window.dock("Measure"), window.dock("Segment")
    window.type(segment.pixel_size, "0.5")
    segment.session.regions.add([Region("edge", box(0, 0, 99, 99))])
    window.settle()
    table = measure.session.table_maker(measure.session.measuring.table)()
    assert table["area_um2"].sum() == np.count_nonzero(tissue.nuclei.labels) / 4
    assert set(table["region"]) == {"edge", ""}


def test_filter_assign_summarise_and_export(outlined, tissue, tmp_path):
    dock = outlined.dock("Measure")
    outlined.type(dock.distribution.low, "30")
    large = find_extents(tissue.nuclei.labels).areas / 16 >= 30
    assert dock.table.rows.rowCount() == large.sum()
    assert (
        np.count_nonzero(outlined.viewer.layers["nucleus colours"].data)
        == find_extents(tissue.nuclei.labels).areas[large].sum()
    )
    dock.distribution.class_name.setText("<big>")
    outlined.press(dock, "Assign class")
    dock.tabs.setCurrentIndex(1)
    outlined.settle()
    assert "<big>" in dock.summary.toPlainText()
    for button, name in (
        ("CSV…", "a.csv"),
        ("QuPath…", "a.geojson"),
        ("Labels…", "a.tif"),
        ("Export summary…", "s.csv"),
    ):
        outlined.press(dock, button, tmp_path / name)
    assert (pd.read_csv(tmp_path / "a.csv")["class"] == "<big>").tolist() == large.tolist()
    assert len(hn.read_nuclei(tmp_path / "a.geojson").classes) == large.sum()
    assert np.array_equal(hn.read_nuclei(tmp_path / "a.tif").labels, tissue.nuclei.labels)
    assert pd.read_csv(tmp_path / "s.csv")["nuclei"].tolist() == [
        len(large),
        (~large).sum(),
        large.sum(),
    ]
    outlined.session.view.undo()
    assert not outlined.session.work.state.classes


def test_import_a_truth_and_score_against_it(outlined, tissue, tmp_path):
    dock = outlined.dock("Measure")
    write_labels(
        tmp_path / "truth.tif", np.where(tissue.nuclei.labels == 12, 0, tissue.nuclei.labels)
    )
    outlined.press(dock, "Import nuclei…", tmp_path / "truth.tif")
    outlined.press(dock, "Score")
    count = len(tissue.nuclei)
    assert f"Object F1: {(2 * count - 2) / (2 * count - 1):.3f}" in dock.scores.text()
    assert np.array_equal(outlined.viewer.layers["matches"].data == 3, tissue.nuclei.labels == 12)


def test_unsaved_work_is_offered_back_until_it_is_saved(window, image_file, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.plugin.autosaver.INTERVAL_S", 0.1)
    dock = window.dock("Segment")
    window.press(dock, "Open…", image_file)
    window.press(dock, "Run")
    session = dock.session
    session.work.classify([3], "mine")
    window.qtbot.waitUntil(session.autosaver.path.exists, timeout=20_000)
    assert hn.open_project(session.autosaver.path).state.classes == {3: "mine"}
    assert dock.project_bar.offer.isHidden()

    session.work.classify([4], "mine")
    window.viewer.layers.clear()
    moved = image_file.rename(tmp_path / "moved.png")
    window.settle()
    window.press(dock, "Restore")
    assert "no longer there" in dock.message.text()
    window.press(dock, "Point to the image…", moved)
    assert dock.session.work.state.classes == {3: "mine", 4: "mine"}
    window.press(dock, "Save project…", tmp_path / "a.histonuclei")
    window.viewer.layers.clear()
    window.settle()
    assert dock.project_bar.offer.isHidden()
    assert hn.open_project(tmp_path / "a.histonuclei").state.classes == {3: "mine", 4: "mine"}


@pytest.mark.parametrize("button", ["CSV…", "Save project…"])
def test_a_place_that_cannot_be_written_is_a_message(button, outlined, tmp_path):
    (tmp_path / "file").touch()
    dock = outlined.dock("Measure" if button == "CSV…" else "Correct")
    outlined.press(dock, button, tmp_path / "file" / "a.csv")
    assert "cannot be written" in dock.message.text()


def test_a_cancelled_export_is_never_written(outlined, tmp_path):
    dock = outlined.dock("Measure")
    dock.session.measuring.start_afresh()
    dock.export(tmp_path / "a.nuclei.csv")
    dock.task_bar.cancel_button.click()
    dock.session.measuring.request()
    outlined.settle()
    assert dock.session.measuring.is_current
    assert not (tmp_path / "a.nuclei.csv").exists()


def test_an_export_that_loses_its_layer_says_so(outlined, tmp_path):
    dock = outlined.dock("Measure")
    dock.session.measuring.start_afresh()
    dock.export(tmp_path / "a.nuclei.csv")
    outlined.viewer.layers.remove(dock.session.view.layer)
    outlined.settle()
    assert "not done" in dock.message.text()
