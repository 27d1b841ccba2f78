import numpy as np
import pytest
import tifffile
from napari.layers import Labels
from qtpy.QtCore import Qt

import napari_histonuclei as hn
from napari_histonuclei.core.image import as_image
from napari_histonuclei.correction.work import State
from napari_histonuclei.network.runner import Network
from napari_histonuclei.plugin.quick_contours import quicken_contours
from napari_histonuclei.project.project import Project


def test_open_run_and_adjust(window, image_file, monkeypatch):
    dock = window.dock("Segment")
    window.press(dock, "Open…", image_file)
    window.press(dock, "Run")
    layer = window.viewer.layers["biopsy nuclei"]
    expected = hn.segment(hn.open_image(image_file))
    assert hn.score(expected, layer.data)["pq"] == layer.contour == 1
    assert dock.count.text() == f"{len(expected)} nuclei"
    assert "estimated" in dock.pixel_source.text()
    assert dock.pixel_size.text() == ""

    monkeypatch.setattr(Network, "maps", lambda *_: pytest.fail("the network ran again"))
    dock.form.editors["max_diameter_um"].box.setValue(6)
    window.settle()
    assert 0 < len(np.unique(layer.data)) < 0.8 * len(expected)
    dock.form.editors["max_diameter_um"].box.setValue(50)
    window.settle()
    assert hn.score(expected, layer.data)["pq"] == 1

    window.type(dock.pixel_size, "0,25")
    assert "set by you" in dock.pixel_source.text()
    window.type(dock.pixel_size, "40")
    assert "not a microscope's" in dock.message.text()
    assert dock.pixel_size.text() == "0.25"


def test_nuclei_line_up_under_any_transform_and_the_view_limits_them(window, tissue):
    image = window.viewer.add_image(
        tissue.image.read(), scale=(2, 2), translate=(500, -70), rotate=90
    )
    dock = window.dock("Segment")
    camera = window.viewer.scene.camera
    camera.center, camera.zoom = image.data_to_world((100, 100)), 4
    dock.scope.setCurrentText("the view")
    window.press(dock, "Run")
    nuclei = window.viewer.layers[-1]
    assert nuclei.data[:200, :200].any()
    assert not nuclei.data[260:].any()
    image.translate = (3, 4)
    assert nuclei.data_to_world((7, 9)) == pytest.approx(image.data_to_world((7, 9)))


def test_drawn_regions_and_exclusions(window, tissue):
    session, dock = window.workspace.open_image(tissue.image), window.dock("Segment")
    window.type(dock.region_name, "tumour")
    window.press(dock, "Draw")
    window.lasso(session.base, 20, 20, 400, 300)
    window.drag(session.base, (440, 50), (440, 80))  # a line, which napari throws away
    window.key("Escape")
    window.press(dock, "Exclude")
    window.lasso(session.base, 10, 10, 150, 500)
    assert [(r.name, r.excluded) for r in session.regions.members] == [
        ("tumour", False),
        ("excluded", True),
    ]
    window.press(dock, "Run")
    rows, columns = session.work.labels.extents().centroids.T
    assert len(rows) > 10
    assert rows[columns > 30].min() > 140
    assert columns.max() < 305

    window.viewer.scene.camera.zoom = 0.1
    window.settle()
    far = window.viewer.layers["regions"].edge_width[0]
    window.viewer.scene.camera.zoom = 1
    window.settle()
    assert far == 9 * window.viewer.layers["regions"].edge_width[0]


def test_one_image_is_shown_at_a_time(outlined, image_file):
    dock, layers = outlined.dock("Segment"), outlined.viewer.layers
    measure = outlined.dock("Measure")

    def shown():
        outlined.settle()
        return [layer.visible for layer in layers]

    outlined.press(dock, "Open…", image_file)
    outlined.press(dock, "Run")
    assert shown() == [False, False, True, True]
    outlined.qtbot.keyClick(dock.picker, Qt.Key.Key_Up)
    assert shown() == [True, True, False, False]
    assert measure.session is outlined.session
    assert layers.selection.active is outlined.session.view.layer  # which takes Ctrl+Z
    outlined.workspace.close_session(outlined.session)
    assert shown() == [True, True]


def test_the_pixel_size_of_a_file_that_napari_opened_is_found(window, tissue, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        tissue.image.read(),
        resolution=(40_000,) * 2,
        resolutionunit="centimeter",
    )
    window.viewer.open(tmp_path / "a.tif", plugin="napari")
    assert window.dock("Segment").pixel_size.text() == "0.25"


def test_bad_input_is_a_message(window, tissue, tmp_path):
    dock = window.dock("Segment")
    (tmp_path / "bad.histonuclei").write_text("x")
    window.press(dock, "Open…", tmp_path / "bad.histonuclei")
    assert "bad.histonuclei" in dock.message.text()
    assert not window.viewer.layers
    window.viewer.add_image((tissue.nuclei.labels > 0) * 200.0)
    window.settle()
    window.press(dock, "Run")
    assert "fluorescence" in dock.message.text()
    window.viewer.add_image(np.zeros((6, 20, 20)))
    window.settle()
    assert "stack" in dock.message.text()


def test_layers_join_in_turn_and_take_the_selection_only_if_asked(window, tissue):
    session, layers = window.workspace.open_image(tissue.image), window.viewer.layers
    blank = np.zeros(tissue.image.shape, np.uint8)
    for role in "abc":
        session.derived.show(role, "labels", blank)
    session.derived.remove("b")
    assert len(layers) == 1
    window.settle()
    assert [layer.name for layer in layers[1:]] == ["a", "c"]
    assert layers.selection.active is session.base
    for role in "de":
        session.derived.show(role, "labels", blank)
    session.derived.select("d")
    window.settle()
    assert layers.selection.active.name == "d"
    assert window.viewer.add_labels(blank) is layers.selection.active


def test_nuclei_can_join_an_image_that_was_put_aside(window, tissue, other_tissue):
    dock, layers = window.dock("Segment"), window.viewer.layers
    first = window.workspace.open_image(as_image(np.tile(tissue.image.read(), (2, 2, 1)), 0.25))
    first.outlining.run("whole")
    dock.present(window.workspace.open_image(other_tissue.image))
    window.settle()
    assert first.view.layer in layers
    assert not first.view.layer.visible
    first.view.offer_new_id()
    assert first.view.layer.selected_label > first.work.labels.count() > 255


def test_docks_turn_to_a_projects_nuclei_before_their_layer_joins(outlined, other_tissue):
    dock = outlined.dock("Correct")
    project = Project(other_tissue.image, State.of(other_tissue.nuclei))
    assert outlined.workspace.open_project(project) is dock.session


def test_no_layer_follows_an_image_that_has_gone(window, tissue):
    session = window.workspace.open_image(tissue.image)
    session.view.ensure_layer()
    window.viewer.layers.remove(session.base)
    window.settle()
    assert not window.viewer.layers


@pytest.mark.parametrize(
    "upset", ["cancel", "remove", "rename", "reorder", "close", "again", "quit"]
)
def test_a_run_survives_being_upset(upset, window, tissue, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 64)
    session, dock, layers = (
        window.workspace.open_image(tissue.image),
        window.dock("Segment"),
        window.viewer.layers,
    )
    window.press(dock, "Run", wait=False)
    window.qtbot.waitUntil(
        lambda: session.work.labels.count() * len(layers[1:]) > 0, timeout=60_000
    )
    {
        "cancel": dock.task_bar.cancel_button.click,
        "remove": lambda: layers.remove(session.base),
        "rename": lambda: setattr(layers[1], "name", "mine"),
        "reorder": lambda: layers.move(1, 0),
        "close": lambda: window.close_dock("Segment"),
        "again": dock.run,
        "quit": window.close,
    }[upset]()
    if upset != "quit":
        window.settle()
    session.outlining.task.wait()
    is_whole = session.work.labels.count() == pytest.approx(len(tissue.nuclei), rel=0.05)
    assert is_whole == (upset not in ("cancel", "remove", "quit"))


def test_nuclei_are_filled_from_afar_unless_they_are_coloured(outlined):
    layer, camera = outlined.session.view.layer, outlined.viewer.scene.camera

    def contour_at(zoom):
        camera.zoom = zoom / layer.scale[0]
        outlined.settle()
        return layer.contour

    assert [contour_at(zoom) for zoom in (0.2, 0.6, 1.5)] == [0, 2, 1]
    layer.contour = 3
    assert [contour_at(zoom) for zoom in (0.6, 0.2, 1.5, 0.2)] == [3, 0, 3, 0]
    outlined.session.work.classify([5], "tumour")
    assert contour_at(0.2) == 3


@pytest.mark.parametrize("part", [np.s_[0:480, 0:560], np.s_[40:95, 500:560]])
def test_quick_outlines_are_naparis_own(part, tissue):
    ours, theirs = Labels(tissue.nuclei.labels), Labels(tissue.nuclei.labels)
    quicken_contours(ours)
    ours.contour = theirs.contour = 1
    drawn = [layer._raw_to_displayed(layer.data, part) for layer in (ours, theirs)]
    assert np.array_equal(*drawn)
    assert 0 < np.count_nonzero(drawn[0]) < np.count_nonzero(ours.data[part])
