import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import napari_histonuclei as hn
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.work import Work
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.plugin.layers import look_at
from napari_histonuclei.plugin.widgets.class_tally import ClassTally
from tests.helpers import discs


def teach(window):
    ids = window.session.work.labels.extents().ids.tolist()
    window.session.work.classify(ids[::9], "tumor")
    window.session.work.classify(ids[4::9], "immune")
    window.settle()
    return ids


def rename(window, tab, name):
    tab.classes.new_name.setText(name)
    window.press(tab, "Rename")


def test_the_tally_follows_edits_without_counting_afresh(monkeypatch):
    work = Work.of(discs((20, 60), (10, 10, 4), (10, 30, 4), (10, 50, 4)))
    tally = ClassTally(work)
    work.predict({1: "a", 2: "a", 3: "b"})
    assert tally.counts() == Counter(a=2, b=1)
    monkeypatch.delattr(type(work.state), "all_classes")
    work.classify([2], "c")
    work.correct(tools.delete(work, np.array([(10, 50)])))
    assert tally.counts() == Counter(a=1, c=1)
    work.undo()
    work.undo()
    assert tally.counts() == Counter(a=2, b=1)


def test_a_class_of_nuclei_is_renamed(outlined):
    tab = outlined.dock("Classify").nuclei
    ids, state = teach(outlined), outlined.session.work.state
    tab.classes.pick("tumor")
    rename(outlined, tab, "tumour")
    assert tab.classes.names == ["tumour", "immune"]
    assert [label for label in ids if state.classes.get(label) == "tumour"] == ids[::9]
    assert set(state.predicted.values()) == {"tumour", "immune"}
    assert tab.model.about.classes_by_colour == ["tumour", "immune"]


def test_a_class_of_nuclei_is_removed_and_undo_brings_it_back(outlined):
    tab, state = outlined.dock("Classify").nuclei, outlined.session.work.state
    teach(outlined)
    taught = dict(state.classes)
    tab.classes.pick("tumor")
    outlined.press(tab, "Remove")
    assert tab.classes.names == list(set(state.all_classes.values())) == ["immune"]
    outlined.key("Z", control=True)
    assert (state.classes, sorted(tab.classes.names)) == (taught, ["immune", "tumor"])


def test_undo_after_removing_an_empty_class_undoes_nothing_else(outlined):
    tab, state = outlined.dock("Classify").nuclei, outlined.session.work.state
    teach(outlined)
    taught = dict(state.classes)
    outlined.type(tab.classes.new_name, "typo")
    outlined.press(tab, "Remove")
    outlined.key("Z", control=True)
    assert (state.classes, tab.classes.names) == (taught, ["tumor", "immune", "typo"])


def test_a_class_is_renamed_on_every_image_and_a_taken_name_joins(window, tissue, other_tissue):
    tab, sessions = window.dock("Classify").pixels, []
    for own in (tissue, other_tissue):
        sessions.append(window.workspace.open_image(own.image))
        window.settle()
        for name, row in (("top", 60), ("middle", 150), ("low", 280)):
            window.type(tab.classes.new_name, name)
            window.drag(sessions[-1].base, (row, 50), (row, 250))
    tab.classes.pick("top")
    rename(window, tab, "LOW")
    assert tab.classes.names == tab.model.about.classes == ["middle", "low"]
    for session in sessions:
        assert session.scribbles.labels[:, :][[60, 150, 280], 100].tolist() == [2, 1, 2]
    window.key("Z", control=True)
    for session in sessions:
        assert session.scribbles.labels[:, :][[60, 150, 280], 100].tolist() == [1, 2, 3]


def test_a_hidden_image_stays_hidden_until_the_user_works_on_it(outlined, other_tissue):
    first, correct = outlined.session, outlined.dock("Correct")
    second = outlined.workspace.open_image(other_tissue.image)
    correct.present(second)
    first.work.classify([5], "tumour")
    outlined.settle()
    assert [layer for layer in outlined.viewer.layers if layer.visible] == [second.base]
    outlined.press(correct, "Delete (D)")
    assert [layer for layer in outlined.viewer.layers if not layer.visible] == [second.base]


def test_a_review_counts_where_the_run_did_until_that_is_forgotten(window, image_file, tissue):
    batch, segment = window.dock("Batch"), window.dock("Segment")
    window.workspace.use_model(hn.train_pixels([(tissue.image, (tissue.tissue == 1) * 255)]).model)
    window.dock("Batch")
    batch.images.setText(str(image_file.parent))
    batch.within.setCurrentText("0")
    window.press(batch, "Run")
    window.press(batch, "Next")
    run = pd.read_csv(f"{image_file.parent}-results/summary.csv").iloc[0]
    regions = segment.session.regions
    assert regions.current.named["0"].area == pytest.approx(run["area_mpx"] * 1e6, rel=1e-4)
    assert segment.count.text() == f"{run['nuclei']} nuclei, {run['nuclei']} in the regions"
    window.press(window.dock("Segment"), "Forget")
    assert (regions.current, segment.scope.currentText()) == (None, "the whole image")


def test_a_reopened_classify_dock_still_has_its_report(outlined):
    tab = outlined.dock("Classify").nuclei
    teach(outlined)
    outlined.press(tab, "Train and score")
    report, text = tab.report, tab.report_view.toPlainText()
    outlined.close_dock("Classify")
    outlined._docks.clear()
    tab = outlined.dock("Classify").nuclei
    assert report is not None
    assert (tab.report, tab.report_view.toPlainText()) == (report, text)


def test_a_painted_class_is_removed_and_undo_brings_it_back(window, tissue):
    session, tab = window.workspace.open_image(tissue.image), window.dock("Classify").pixels
    for name, row in (("top", 100), ("middle", 250), ("low", 400)):
        window.type(tab.classes.new_name, name)
        window.drag(session.base, (row, 50), (row, 500))

    def saved():
        project = session.to_project()
        numbers = project.scribbles[:, :][[100, 250, 400], 200].tolist()
        return [[None, *project.scribble_classes][number] for number in numbers]

    tab.classes.pick("middle")
    window.press(tab, "Remove")
    assert tab.classes.names == tab.model.about.classes == ["top", "low"]
    assert (saved(), session.to_project().scribble_classes) == (
        ["top", None, "low"],
        ["top", "low"],
    )
    window.key("Z", control=True)
    assert tab.classes.names == tab.model.about.classes == saved() == ["top", "middle", "low"]
    assert (tab.classes.current, session.scribbles_view.layer.selected_label) == ("low", 3)


def test_nuclei_that_a_click_left_unclassified_are_owned_up_to(outlined, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.jobs.teach_nuclei.LIVE_NUCLEI", 20)
    tab = outlined.dock("Classify").nuclei
    left = len(teach(outlined)) - len(outlined.session.work.state.all_classes)
    assert tab.classes.unclassified.text().startswith(f"No class yet: {left}.")
    outlined.press(tab, "Apply")
    assert tab.classes.unclassified.isHidden()


def test_a_tool_is_put_down_when_its_dock_goes_behind(outlined):
    session, dock = outlined.session, outlined.dock("Classify")
    place, count = session.work.labels.extents().centroids[40], session.work.labels.count()
    dock.setCurrentWidget(dock.nuclei)
    outlined.type(dock.nuclei.classes.new_name, "tumour")
    correct = outlined.dock("Correct")
    outlined.click(session.base, place)
    outlined.press(correct, "Delete (D)")
    outlined.dock("Measure")
    outlined.click(session.base, place)
    assert (session.work.state.classes, session.work.labels.count()) == ({}, count)


def test_another_button_does_not_cancel_training(outlined, monkeypatch):
    tab, go_on = outlined.dock("Classify").nuclei, threading.Event()
    teach(outlined)
    train = tab.teacher.train
    monkeypatch.setattr(tab.teacher, "train", lambda *given: go_on.wait(60) and train(*given))
    outlined.press(tab, "Train and score", wait=False)
    outlined.press(tab, "Apply", wait=False)
    go_on.set()
    outlined.settle()
    assert tab.report is not None


def test_a_folder_of_masks_can_be_forgotten_and_a_batch_takes_the_latest_model(
    outlined, other_tissue, tmp_path
):
    write_picture(tmp_path / "images/a.png", other_tissue.image.read())
    write_picture(tmp_path / "masks/a.png", (other_tissue.tissue == 1) * np.uint8(255))
    batch, dock = outlined.dock("Batch"), outlined.dock("Classify")
    teach(outlined)
    tab = dock.pixels
    for name, row in (("upper", 100), ("lower", 400)):
        outlined.type(tab.classes.new_name, name)
        outlined.drag(outlined.session.base, (row, 50), (row, 500))
    assert [kind for kind, box in batch.models.items() if box.isChecked()] == ["pixels"]

    outlined.press(tab, "Add folder…", tmp_path)
    outlined.press(tab, "Train and score")
    assert "values 0, 255 were learned as classes apart" in tab.message.text()
    outlined.press(tab, "Forget")
    tab.live.click()
    rename(outlined, tab, "bottom")
    assert sorted(tab.model.about.classes) == ["bottom", "upper"]
    odds = {layer.name for layer in outlined.viewer.layers if "probability" in layer.name}
    assert odds == {"probability of bottom", "probability of upper"}


def test_napari_shows_the_brush_as_picked_on_a_new_layer(outlined):
    outlined.type(outlined.dock("Classify").pixels.classes.new_name, "stroma")
    assert outlined.viewer.window._qt_viewer.controls.currentWidget().paint_button.isChecked()


def test_a_model_that_a_batch_applied_stays_ticked(window, tissue, image_file):
    batch, use = window.dock("Batch"), window.workspace.use_model
    use(hn.train_nuclei([(tissue.image, tissue.nuclei)]).model)
    window.press(batch, "Images…", image_file.parent)
    window.press(batch, "Run")
    use(hn.train_pixels([(tissue.image, tissue.tissue)]).model)
    assert [kind for kind, box in batch.models.items() if box.isChecked()] == ["nuclei", "pixels"]


def test_the_brush_waits_until_a_slide_is_near_enough(window, tissue, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WHOLE_PIXELS", 100_000)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WINDOW_PIXELS", 60_000)
    session, tab = window.workspace.open_image(tissue.image), window.dock("Classify").pixels
    window.type(tab.classes.new_name, "stroma")
    assert tab.message.text() == "Zoom in to paint."
    look_at(window.viewer, session.base, (200, 200), 90)
    window.settle()
    window.drag(session.base, (200, 200), (205, 205))
    assert (session.scribbles.labels[:, :][200, 200], tab.message.text()) == (1, "")
