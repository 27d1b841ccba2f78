"""What the docks show stays true while images, nuclei and settings change around it."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from shapely import box

import napari_histonuclei as hn
from napari_histonuclei.core.regions import Region
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.plugin.layers import look_at, visible_window
from napari_histonuclei.project.autosave import list_autosaves
from napari_histonuclei.project.project import save_project


@pytest.fixture
def segment(window, tissue):
    window.workspace.open_image(tissue.image)
    return window.dock("Segment")


@pytest.fixture
def truth_file(tissue, tmp_path):
    write_labels(path := tmp_path / "truth.tif", tissue.nuclei.labels)
    return path


def set_smallest(window, segment, value):
    segment.form.editors["min_diameter_um"].box.setValue(value)
    window.settle()
    return segment.session.work.labels.count()


def test_typing_a_name_renames_no_region_until_asked(window, segment):
    for name, top in (("tumour", 30), ("stroma", 250)):
        window.type(segment.region_name, name)
        window.press(segment, "Draw")
        window.lasso(segment.session.base, top, 30, top + 180, 300)
    regions = segment.session.regions
    assert [region.name for region in regions.members] == ["tumour", "stroma"]
    window.viewer.layers["regions"].selected_data = {0}
    window.type(segment.region_name, "edge")
    window.press(segment, "Rename")
    regions.add(regions.members)
    assert [region.name for region in regions.members] == ["edge", "stroma"]
    window.dock("Measure")
    assert window.viewer.layers["regions"].mode == "pan_zoom"


def test_a_stray_click_leaves_no_region_and_spoils_none(window, segment):
    base = segment.session.base
    window.press(segment, "Draw")
    window.lasso(base, 30, 30, 200, 200)
    window.click(base, (300, 300))
    for place in ((300, 400), (400, 400), (400, 300), (350, 250)):
        window.hover(base, place)
    window.press(segment, "Exclude")
    window.lasso(base, 250, 30, 350, 130)
    window.lasso(base, 30, 250, 130, 350)
    window.press(segment, "Draw")
    window.lasso(base, 250, 250, 450, 450)
    excluded = [False, True, True, False]
    assert [region.excluded for region in segment.session.regions.members] == excluded
    assert (window.viewer.layers["regions"].edge_color[:, 0] > 0.5).tolist() == excluded


def test_a_dock_brings_its_image_from_under_one_that_napari_opened(outlined, image_file):
    measure = outlined.dock("Measure")
    (cover,) = outlined.viewer.open(image_file, plugin="napari-histonuclei")
    outlined.settle()
    measure.table.selectRow(3)
    assert (outlined.session.base.visible, cover.visible) == (True, False)


def test_the_summary_names_regions_that_no_run_covered(window, segment, tmp_path):
    regions = segment.session.regions
    regions.add([Region("left", box(0, 0, 200, 200))])
    segment.scope.setCurrentText("the regions")
    window.press(segment, "Run")
    regions.add([Region("right", box(150, 0, 400, 250))])
    (measure := window.dock("Measure")).tabs.setCurrentIndex(1)
    window.settle()
    assert "not outlined in full: right." in measure.summary.toPlainText()
    window.press(measure, "Export summary…", path := tmp_path / "a.summary.csv")
    assert pd.read_csv(path).dropna(subset="warning")["region"].tolist() == ["(all)", "right"]
    regions.add([Region("far", box(420, 300, 560, 480))])
    window.press(segment, "Save project…", path := tmp_path / "a.histonuclei")
    window.viewer.layers.clear()
    window.press(segment, "Open…", path)
    assert "not outlined in full: right, far." in measure.summary.toPlainText()
    window.press(segment, "Run")
    assert "not outlined" not in measure.summary.toPlainText()


def test_docks_from_the_menu_become_tabs_and_the_wheel_only_scrolls(window, tissue):
    window.workspace.open_image(tissue.image)
    add = window.viewer.window.add_plugin_dock_widget
    (first, _), (second, segment) = (add("napari-histonuclei", n) for n in ("Correct", "Segment"))
    window.qtbot.waitUntil(lambda: first.parent().tabifiedDockWidgets(first) == [second])
    for field in (segment.scope, segment.form.editors["sensitivity"].slider):
        window.scroll(field)
    assert (segment.scope.currentIndex(), window.workspace.settings.sensitivity) == (0, 0.5)


def test_deleting_a_layer_does_not_turn_correct_to_the_truth(outlined, truth_file):
    correct, measure = map(outlined.dock, ("Correct", "Measure"))
    outlined.press(measure, "Import nuclei…", truth_file)
    outlined.press(measure, "Score")
    layers = outlined.viewer.layers
    layers.selection.active = layers["matches"]
    outlined.settle()
    layers.remove_selected()
    outlined.settle()
    assert (layers.selection.active.name, correct.session) == ("truth", outlined.session)


def test_regions_are_put_aside_when_all_layers_go_at_once(outlined):
    outlined.session.regions.add([Region("edge", box(0, 0, 200, 200))])
    outlined.settle()
    outlined.viewer.layers.select_all()
    outlined.viewer.layers.remove_selected()
    assert [region.name for region in hn.open_project(*list_autosaves()).regions] == ["edge"]


def test_nuclei_are_imported_onto_the_image_in_sight(outlined, other_tissue, truth_file):
    measure, segment = outlined.dock("Measure"), outlined.dock("Segment")
    other = outlined.workspace.open_image(other_tissue.image)
    segment.present(other)
    outlined.press(segment, "Draw")
    outlined.press(measure, "Import nuclei…", truth_file)
    assert measure.session.image_layer is other.image_layer
    segment.present(outlined.session)
    (layer,) = outlined.viewer.open(
        truth_file.rename(truth_file.with_name("a.labels.tif")), plugin="napari-histonuclei"
    )
    assert outlined.workspace.session_of(layer).image_layer is outlined.session.image_layer


def test_a_run_leaves_imported_nuclei_whole(window, segment, tissue, truth_file):
    measure = window.dock("Measure")
    segment.session.regions.add([Region("edge", box(0, 0, 200, 200))])
    window.press(measure, "Import nuclei…", truth_file)
    segment.scope.setCurrentText("the whole image")
    window.press(segment, "Run")
    assert np.array_equal(window.viewer.layers["truth"].data, tissue.nuclei.labels)
    assert measure.session is segment.session
    window.press(measure, "Score")
    assert "AJI: 0.9" in measure.scores.text()
    assert [region.name for region in segment.session.regions.members] == ["edge"]

    window.viewer.layers.remove(segment.session.view.layer)
    window.settle()
    assert (measure.scores.text(), window.viewer.layers["regions"].nshapes) == ("", 1)
    assert [region.name for region in measure.session.regions.members] == ["edge"]
    window.press(segment, "Run")
    assert np.array_equal(window.viewer.layers["truth"].data, tissue.nuclei.labels)


@pytest.mark.parametrize("by_napari", [False, True])
def test_an_import_is_still_one_in_its_reopened_project(
    window, segment, tissue, truth_file, tmp_path, by_napari
):
    segment.session.regions.add([Region("edge", box(0, 0, 200, 200))])
    window.press(window.dock("Measure"), "Import nuclei…", truth_file)
    window.press(segment, "Save project…", path := tmp_path / "a.histonuclei")
    window.viewer.layers.clear()
    window.settle()
    if by_napari:
        window.viewer.open(path, plugin="napari-histonuclei")
        window.settle()
    else:
        window.press(segment, "Open…", path)
    assert [session.autosaver.revision for session in window.workspace.sessions] == [0, 0]
    segment.scope.setCurrentText("the whole image")
    window.press(segment, "Run")
    assert np.array_equal(window.viewer.layers["truth"].data, tissue.nuclei.labels)
    assert segment.session.work.labels.count() == pytest.approx(len(tissue.nuclei), rel=0.1)
    assert [region.name for region in segment.session.regions.members] == ["edge"]


def test_saving_follows_the_choice_and_names_what_it_leaves_out(outlined, truth_file, tmp_path):
    segment, correct, measure = map(outlined.dock, ("Segment", "Correct", "Measure"))
    outlined.session.scribbles.correct(Edit(Window(0, 0, 2, 2), np.ones((2, 2), np.uint32)))
    outlined.press(measure, "Import nuclei…", truth_file)
    assert correct.session is measure.session is outlined.session
    outlined.viewer.layers.selection.active = outlined.viewer.layers["truth"]
    outlined.settle()
    correct.session.work.classify([3], "tumour")
    outlined.press(segment, "Save project…", path := tmp_path / "a.histonuclei")
    assert "without the nuclei of 'truth'" in segment.message.text()
    outlined.press(correct, "Save project…", path)
    saved = hn.open_project(path)
    assert (saved.state.classes, saved.scribbles.count()) == ({3: "tumour"}, 1)
    measure.picker.setCurrentIndex(0)
    measure.picker.activated.emit(0)
    assert correct.session is measure.session is outlined.session


def test_a_size_range_reaches_the_whole_of_an_image_that_was_rerun_in_part(window, segment, tissue):
    window.press(segment, "Run")
    segment.session.regions.add([Region("edge", box(0, 0, 200, 200))])
    segment.scope.setCurrentText("the regions")
    window.press(segment, "Run")
    fresh = hn.segment(tissue.image, settings=hn.Settings(min_diameter_um=7))
    assert set_smallest(window, segment, 7) == len(fresh) < len(tissue.nuclei) - 20
    assert not segment.outdated.isVisible()


def test_nuclei_that_the_settings_no_longer_describe_say_so(
    window, segment, other_tissue, tmp_path
):
    window.press(segment, "Run")
    first, count = segment.session, segment.session.work.labels.count()
    segment.present(window.workspace.open_image(other_tissue.image))
    set_smallest(window, segment, 7)
    segment.present(first)
    window.settle()
    assert segment.outdated.isVisible()
    assert first.to_project().settings.min_diameter_um == 2
    set_smallest(window, segment, 2)
    assert not segment.outdated.isVisible()

    save_project(path := tmp_path / "a.histonuclei", first.to_project())
    window.type(segment.pixel_size, "0.5")
    assert (set_smallest(window, segment, 7), segment.outdated.isVisible()) == (count, True)
    window.press(segment, "Open…", path)
    assert not segment.outdated.isVisible()
    assert (set_smallest(window, segment, 7), segment.outdated.isVisible()) == (count, True)
    segment.session.regions.add([Region("edge", box(0, 0, 200, 200))])
    for scope, is_outdated in (("the regions", True), ("the whole image", False)):
        segment.scope.setCurrentText(scope)
        window.press(segment, "Run")
        assert segment.outdated.isVisible() == is_outdated


def test_a_new_pixel_size_keeps_the_view_and_opens_the_range(outlined, tissue):
    segment, measure = outlined.dock("Segment"), outlined.dock("Measure")
    outlined.type(measure.distribution.low, "50")
    assert measure.table.rows.rowCount() < len(tissue.nuclei)
    look_at(outlined.viewer, outlined.session.base, (100, 200), 90)
    seen = visible_window(outlined.viewer, outlined.session.base, tissue.image.shape)
    outlined.type(segment.pixel_size, "0.5")
    assert (measure.distribution.low.text(), measure.table.rows.rowCount()) == (
        "",
        len(tissue.nuclei),
    )
    assert outlined.session.base.scale[-1] == 0.5
    now = visible_window(outlined.viewer, outlined.session.base, tissue.image.shape)
    assert now == pytest.approx(seen, abs=1)
    outlined.type(measure.distribution.low, "5o")
    outlined.type(measure.distribution.class_name, "large")
    outlined.press(measure, "Assign class")
    assert "must be numbers" in measure.message.text()
    assert not outlined.session.work.state.classes


def test_the_brush_starts_another_nucleus_far_from_its_own(outlined, tissue):
    outlined.dock("Correct")
    layer, labels = outlined.session.view.layer, outlined.session.work.labels
    layer.mode, layer.brush_size = "paint", 5
    for place in ((40, 40), (43, 43), (400, 400), (403, 403)):
        outlined.drag(layer, place, np.add(place, 2))
    ids = [int(layer.data[n, n]) for n in (40, 45, 400, 405)]
    assert ids[0] == ids[1] != ids[2] == ids[3] > len(tissue.nuclei)
    assert np.array_equal(layer.data, labels)


def test_the_brush_keeps_its_label_in_a_layer_of_the_users(outlined, tissue):
    outlined.dock("Correct")
    layer = outlined.viewer.add_labels(np.zeros(tissue.image.shape, np.uint8), scale=(0.25, 0.25))
    outlined.settle()
    layer.mode = "paint"
    for place in ((40, 40), (400, 400)):
        outlined.drag(layer, place, np.add(place, 2))
    assert layer.data[40, 40] == layer.data[400, 400] == 1


def test_strokes_stay_with_the_image_while_imports_come_and_go(
    window, segment, truth_file, tmp_path
):
    measure = window.dock("Measure")
    window.press(measure, "Import nuclei…", truth_file)
    segment.session.scribbles.correct(Edit(Window(0, 0, 2, 2), np.ones((2, 2), np.uint32)))
    window.press(measure, "Import nuclei…", truth_file)
    window.viewer.layers.remove(measure.session.view.layer)
    window.settle()
    window.press(segment, "Save project…", path := tmp_path / "a.histonuclei")
    saved = hn.open_project(path)
    assert (saved.scribbles.count(), len(saved.nuclei)) == (1, measure.session.work.labels.count())
    assert segment.message.text() == "Saved a.histonuclei."


def test_a_tool_is_put_down_when_another_layer_is_selected(outlined):
    correct = outlined.dock("Correct")
    outlined.press(correct, "Delete (D)")
    outlined.session.work.classify([3], "tumour")  # which adds a layer of colours
    outlined.settle()
    assert correct.tool_buttons["Delete"].isChecked()
    outlined.viewer.layers.selection.active = outlined.session.base
    outlined.settle()
    assert not correct.tool_buttons["Delete"].isChecked()


def test_classes_go_with_a_copy_of_the_layer_and_outlive_the_image(outlined):
    outlined.session.work.classify([3], "tumour")
    layer = outlined.session.view.layer
    layer.features = {"index": [3, 4], "mine": [0.5, 0.7]}
    copy = outlined.viewer.add_layer(type(layer).create(*deepcopy(layer.as_layer_data_tuple())))
    assert outlined.workspace.session_of(copy).work.state.classes == {3: "tumour"}
    assert copy.features["mine"].tolist() == [0.5, 0.7]
    outlined.viewer.layers.remove(outlined.session.base)
    outlined.settle()
    assert outlined.workspace.session_of(layer).work.state.classes == {3: "tumour"}


def test_the_ring_fits_its_nucleus_from_near_and_stays_in_sight_from_afar(outlined):
    session, camera = outlined.session, outlined.viewer.scene.camera
    session.point_out(5)
    outlined.settle()
    ring = outlined.viewer.layers["selected nucleus"]
    near = np.ptp(ring.data[:, 0, 0])
    assert 1 < near / np.ptp(np.nonzero(session.work.labels[:, :] == 5)[0]) < 4
    camera.zoom = 300 / max(session.image.shape) / ring.scale[-1]  # the image is 300 pixels wide
    on_screen = camera.zoom * ring.scale[-1]
    outlined.qtbot.waitUntil(lambda: ring.edge_width * on_screen > 2)
    assert np.ptp(ring.data[:, 0, 0]) * on_screen == pytest.approx(36)
