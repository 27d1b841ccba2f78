"""A model, a setting or a brush that the user chose is not swapped behind their back."""

import numpy as np
import pandas as pd
import pytest
from napari.utils.notifications import notification_manager
from shapely import box

import napari_histonuclei as hn
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Edit, State
from napari_histonuclei.project.autosave import list_autosaves
from napari_histonuclei.project.project import Project, save_project


def label_two(window, session):
    session.work.classify([3, 5], "a")
    session.work.classify([4, 6], "b")
    window.settle()


@pytest.fixture
def reviewing(window, image_file):
    """The Batch dock, with its one result open."""
    window.dock("Segment")
    batch = window.dock("Batch")
    batch.images.setText(str(image_file.parent))
    batch.pixel_size.setText("0.25")
    window.press(batch, "Run")
    window.press(batch, "Next")
    return batch


def summary_of(image_file):
    return pd.read_csv(f"{image_file.parent}-results/summary.csv", na_filter=False).iloc[0]


def test_a_loaded_model_of_nuclei_stays_until_retraining_is_ticked(outlined, tissue, tmp_path):
    (loaded := hn.train_nuclei([(tissue.image, tissue.nuclei)]).model).save(path := tmp_path / "m")
    tab = outlined.dock("Classify").nuclei
    outlined.press(tab, "Load model…", path)
    label_two(outlined, outlined.session)
    assert tab.model.graph == loaded.graph
    tab.live.click()
    outlined.settle()
    assert tab.model.about.classes == ["a", "b"]


def test_a_loaded_model_of_pixels_outlives_new_strokes(outlined, tissue, tmp_path):
    (loaded := hn.train_pixels([(tissue.image, tissue.tissue)]).model).save(path := tmp_path / "m")
    tab, strokes = outlined.dock("Classify").pixels, outlined.session.scribbles
    outlined.press(tab, "Load model…", path)
    for top, name in ((50, "a"), (300, "b")):
        stroke = np.full((9, 90), strokes.number_of(name), np.uint32)
        strokes.correct(Edit(Window(top, 50, top + 9, 140), stroke))
    outlined.settle()
    assert tab.model.graph == loaded.graph


def test_labels_in_review_leave_the_batchs_model_alone(window, tissue, image_file):
    tab, batch = window.dock("Classify").nuclei, window.dock("Batch")
    window.workspace.use_model(model := hn.train_nuclei([(tissue.image, tissue.nuclei)]).model)
    window.press(batch, "Images…", image_file.parent)
    window.press(batch, "Run")
    window.press(batch, "Next")
    label_two(window, tab.session)
    assert tab.model is model


def test_closing_an_image_does_not_make_apply_learn_again(outlined, other_tissue):
    tab, workspace = outlined.dock("Classify").nuclei, outlined.workspace
    outlined.session.work.classify([7, 8], "c")
    nuclei = State.of(hn.Nuclei(other_tissue.nuclei.labels))
    other = workspace.open_project(Project(other_tissue.image, nuclei))
    label_two(outlined, other)
    workspace.close_session(outlined.session)
    outlined.settle()
    other.work.predict({})
    outlined.press(tab, "Apply")
    assert tab.model.about.classes == ["a", "b", "c"]


def test_settings_that_a_project_replaced_can_be_put_back(window, tissue, tmp_path):
    segment, mine = window.dock("Segment"), hn.Settings(sensitivity=0.8)
    window.workspace.change_settings(mine)
    for number in (1, 2):
        theirs = hn.Settings(min_diameter_um=2 + number)
        save_project(
            path := tmp_path / f"{number}.histonuclei",
            Project(tissue.image, State.of(tissue.nuclei), theirs),
        )
        window.press(segment, "Open…", path)
        assert window.workspace.settings == theirs
    window.workspace.change_settings(theirs.changed(sensitivity=0.51))
    window.press(segment, "Put back my settings")
    assert window.workspace.settings == mine
    assert segment.project_bar.displaced.isHidden()


def test_an_autosave_follows_the_settings(window, tissue, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.plugin.autosaver.INTERVAL_S", 0.1)
    session = window.workspace.open_project(Project(tissue.image, State.of(tissue.nuclei)))
    session.work.classify([3], "mine")
    window.qtbot.waitUntil(session.autosaver.path.exists, timeout=20_000)
    fitted = hn.Settings.parse({"stages": {"seeds": {"erosion_um": 1.7}}})
    window.workspace.change_settings(fitted)
    window.qtbot.waitUntil(lambda: hn.open_project(*list_autosaves()).settings == fitted)


def test_restored_corrections_know_their_place_in_the_batch(window, reviewing, image_file):
    segment = window.dock("Segment")
    home = segment.session.project_path
    segment.session.work.classify([3], "mine")
    window.viewer.layers.clear()
    window.settle()
    window.press(segment, "Restore")
    assert segment.session.project_path == home
    window.press(segment, "Save project…", home)
    assert hn.open_project(home).home is None
    window.press(window.dock("Batch"), "Run")
    assert summary_of(image_file)["nuclei_mine"] == 1


def test_review_saves_restored_corrections(window, reviewing, image_file):
    window.dock("Segment").session.work.classify([3], "mine")
    window.viewer.layers.clear()
    window.settle()
    window.press(window.dock("Batch"), "Save corrections")
    assert "No result is open" in reviewing.message.text()
    window.press(window.dock("Segment"), "Restore")
    window.press(window.dock("Batch"), "Save corrections")
    assert summary_of(image_file)["nuclei_mine"] == 1


def test_restored_work_is_not_pointed_at_a_project_saved_since(window, reviewing):
    segment = window.dock("Segment")
    home, later = segment.session.project_path, segment.session.to_project()
    segment.session.work.classify([3], "mine")
    window.viewer.layers.clear()
    window.settle()
    save_project(home, later)
    window.press(segment, "Restore")
    assert segment.session.project_path is None
    assert "holds later work" in segment.message.text()


def test_a_kept_model_follows_a_rename_and_its_undoing(outlined):
    tab, work = outlined.dock("Classify").nuclei, outlined.session.work
    label_two(outlined, outlined.session)
    outlined.press(tab, "Train and score")
    graph = tab.model.graph
    tab.classes.pick("a")
    tab.classes.new_name.setText("z")
    outlined.press(tab, "Rename")
    assert tab.model.about.classes == tab.report["classes"] == [*tab.report["f1"]] == ["z", "b"]
    assert "F1: z " in tab.report_view.toPlainText()
    work.undo()
    outlined.settle()
    assert tab.model.about.classes == ["a", "b"]
    work.redo()
    outlined.settle()
    outlined.press(tab, "Apply")
    assert set(work.state.all_classes.values()) == {"z", "b"}
    assert tab.model.graph == graph

    outlined.press(tab, "Remove")
    outlined.press(tab, "Apply")
    assert "keeps its old classes" in tab.message.text()


def test_the_ring_leaves_a_reset_view_on_the_image(outlined):
    viewer, camera = outlined.viewer, outlined.viewer.scene.camera
    viewer.reset_view()
    whole = camera.zoom
    camera.zoom /= 60
    outlined.session.marker.show((5, 5), 20)
    viewer.reset_view()
    assert camera.zoom > 0.85 * whole


def test_a_row_that_review_outlined_with_other_settings_says_so(window, reviewing, image_file):
    segment = window.dock("Segment")
    segment.session.work.classify([3], "mine")
    window.press(window.dock("Batch"), "Save corrections")
    assert summary_of(image_file)[["nuclei_mine", "message"]].tolist() == [1, ""]
    window.workspace.change_settings(hn.Settings(min_diameter_um=7))
    window.press(window.dock("Segment"), "Run")
    window.press(window.dock("Batch"), "Save corrections")
    assert "in review with other settings" in summary_of(image_file)["message"]
    window.workspace.change_settings(hn.Settings())
    window.press(window.dock("Segment"), "Run")
    window.press(window.dock("Batch"), "Save corrections")
    assert summary_of(image_file)["message"] == ""


def test_a_pixel_size_that_the_batch_overrules_is_owned_up_to(window, reviewing):
    window.type(window.dock("Segment").pixel_size, "0.5")
    window.press(window.dock("Batch"), "Save corrections")
    assert "keep the batch's pixel size, 0.25 µm" in reviewing.message.text()


def test_a_second_stroke_goes_on_extending_the_same_region(window, tissue):
    session = window.workspace.open_image(tissue.image)
    window.press(window.dock("Regions"), "Preview")
    layer, place = window.viewer.layers["cut regions"], np.argwhere(tissue.nuclei.labels == 40)

    def region_at(pixel):
        return layer.get_value(session.base.data_to_world(pixel), world=True)

    place = place.mean(0)
    layer.mode, layer.brush_size, layer.selected_label = "paint", 6, region_at(place)
    ends = [place, place + (0, 25), place + (25, 25)]
    for stroke in (ends[:2], ends[1:]):
        window.drag(session.base, *np.linspace(*stroke, 4))
    assert region_at(ends[0]) == region_at(ends[1]) == region_at(ends[2]) > 0


def test_mixed_units_are_warned_of_at_most_once(outlined, tissue):
    before = len(notification_manager.records)
    for _ in range(3):
        outlined.viewer.add_image(tissue.image.read())
        outlined.canvas.repaint()
        outlined.settle()
    assert len(notification_manager.records) - before <= 1


def test_two_labels_do_not_replace_the_classes_that_a_project_brought(window, tissue):
    state = State.of(hn.Nuclei(tissue.nuclei.labels))
    state.predicted = dict(tissue.nuclei.classes)
    tab, session = (
        window.dock("Classify").nuclei,
        window.workspace.open_project(Project(tissue.image, state)),
    )
    label_two(window, session)
    assert session.work.state.predicted == tissue.nuclei.classes
    tab.live.click()
    window.settle()
    assert set(session.work.state.predicted.values()) == {"a", "b"}


@pytest.mark.parametrize("mender", ["Segment", "Batch"])
def test_a_deleted_exclusion_gives_no_figures_until_it_is_outlined(
    mender, window, reviewing, image_file
):
    whole = summary_of(image_file)["nuclei"]
    window.dock("Segment").session.regions.add([Region("fold", box(0, 0, 300, 300), True)])
    window.press(window.dock("Batch"), "Run")
    assert summary_of(image_file)["nuclei"] < 0.9 * whole
    window.press(reviewing, "Next")
    window.viewer.layers["regions"].remove([0])
    window.press(reviewing, "Save corrections")
    assert summary_of(image_file)["status"] == "failed"
    reviewing.review.open(0)
    window.settle()
    window.workspace.sessions[0].autosaver.touch()
    window.press(reviewing, "Save corrections")
    assert "not outlined" in summary_of(image_file)["message"]
    window.press(window.dock(mender), "Run")
    reviewing.review.save_corrections()
    window.settle()
    assert summary_of(image_file)["nuclei"] == whole


def test_review_says_that_its_tables_keep_the_batchs_model(window, tissue, image_file):
    batch, model = window.dock("Batch"), hn.train_nuclei([(tissue.image, tissue.nuclei)]).model
    window.workspace.use_model(model)
    window.press(batch, "Images…", image_file.parent)
    window.press(batch, "Run")
    window.press(batch, "Next")
    for label, name in enumerate((model.about.classes[0], "other"), 3):
        window.workspace.use_model(model.renamed(model.about.classes[0], name))
        window.workspace.sessions[0].work.classify([label], name)
        window.press(batch, "Save corrections")
        assert ("keep the batch's model" in batch.message.text()) == (name == "other")


def test_undoing_a_sensitivity_puts_the_earlier_one_on_record(outlined):
    session = outlined.session
    outlined.press(outlined.dock("Segment"), "Run")
    outlined.workspace.change_settings(hn.Settings(sensitivity=0.05))
    outlined.settle()
    for step, sensitivity in ((session.work.undo, 0.5), (session.work.redo, 0.05)):
        step()
        outlined.settle()
        assert session.to_project().settings.sensitivity == sensitivity
        assert session.outlining.is_outdated == (sensitivity == 0.5)


def test_what_a_run_cleared_or_undo_took_back_counts_as_missed(window, tissue):
    session, segment = window.workspace.open_image(tissue.image), window.dock("Segment")
    biopsy = Regions([Region("biopsy", box(0, 0, 400, 400))], session.image.shape)
    window.press(segment, "Run")
    session.regions.add([Region("fold", box(0, 0, 200, 200), True)])
    window.press(segment, "Run")
    reopened = window.workspace.open_project(session.to_project())
    assert reopened.outlining.missed(biopsy, {"biopsy"}) == ["biopsy"]
    for missed in (["biopsy"], [], ["biopsy"]):
        assert session.outlining.missed(biopsy, {"biopsy"}) == missed
        session.work.undo()


def test_the_slider_does_not_bring_back_a_run_that_was_undone(window, tissue):
    session, segment = window.workspace.open_image(tissue.image), window.dock("Segment")
    window.press(segment, "Run")
    whole = session.work.labels.count()
    session.regions.add([Region("fold", box(0, 0, 300, 300), True)])
    window.press(segment, "Run")
    session.work.undo()
    window.workspace.change_settings(hn.Settings(sensitivity=0.51))
    window.settle()
    assert session.work.labels.count() == whole
    assert session.outlining.is_outdated


def test_undo_during_a_run_leaves_the_slider_working_and_the_gap_known(window, tissue, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 100)
    session, segment = window.workspace.open_image(tissue.image), window.dock("Segment")
    undone = []

    def undo_once():
        if not undone and session.work.labels.chunks:
            undone.append(True)
            session.work.undo()

    session.outlining.task.progressed.connect(undo_once)
    window.press(segment, "Run")
    assert undone
    assert not session.outlining.gaps.is_empty
    window.workspace.change_settings(hn.Settings(min_diameter_um=40))
    window.settle()
    assert session.work.labels.count() == 0
