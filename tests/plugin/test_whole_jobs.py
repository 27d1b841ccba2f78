"""The three jobs of the tutorials, from start to finish, on made-up tissue and on real."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QUrl
from scipy import ndimage
from shapely import box

import napari_histonuclei as hn
from napari_histonuclei.core.regions import Region
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.plugin.autosaver import abandoned_autosaves
from napari_histonuclei.plugin.layers import is_image, look_at
from tests.helpers import treat_as_slides, write_pyramid
from tests.plugin import materials


@pytest.fixture(params=["synthetic", "real"])
def source(request):
    return request.getfixturevalue("data") if request.param == "real" else None


def inner_places(mask, count):
    """Spread over the mask, and clear of its edge."""
    places = np.argwhere(ndimage.binary_erosion(mask, iterations=10)[::20, ::20]) * 20
    return places[np.linspace(0, len(places) - 1, count).astype(int)]


def test_count_tumour_and_immune_nuclei_on_a_slide(window, source, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 512)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WHOLE_PIXELS", 100_000)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WINDOW_PIXELS", 60_000)
    slide = materials.slide(source)
    segment = window.dock("Segment")
    window.press(segment, "Open…", write_pyramid(tmp_path / "slide.tif", slide.rgb))
    session = segment.session
    segment.scope.setCurrentText("the whole image")
    window.press(segment, "Run")
    assert window.viewer.layers["nucleus density"].visible

    table = hn.measure(slide.rgb, slide.nuclei)
    places, found = table[["y", "x"]].to_numpy().round().astype(int), session.work.labels[:, :]
    is_found = found[tuple(places.T)] > 0

    def go_to(place):
        look_at(window.viewer, session.base, place, 90)
        window.settle()

    tab = window.dock("Classify").nuclei
    for name in ("tumour", "immune", "stromal"):
        window.type(tab.classes.new_name, name)
        own = places[is_found & (table["class"] == name)]
        session.work.classify(found[tuple(own[1::8].T)].tolist(), name)  # as after more clicks
        for place in own[:16:8]:
            go_to(place)
            window.click(session.base, place)
            assert session.work.state.classes[found[tuple(place)]] == name
    assert not window.viewer.layers["nucleus density"].visible
    assert session.view.layer.data.size < 500_000
    window.press(tab, "Least certain")
    assert session.view.layer.selected_label not in session.work.state.classes

    correct = window.dock("Correct")
    unwanted = tuple(places[is_found][200])
    go_to(unwanted)
    window.press(correct, "Delete (D)")
    window.click(session.base, unwanted)
    glass = inner_places(found == 0, 3)[1]
    go_to(glass)
    session.view.layer.mode, session.view.layer.selected_label = "paint", 99_999
    window.drag(session.base, glass, glass + 4)
    window.press(correct, "Save project…", tmp_path / "slide.histonuclei")
    window.press(window.dock("Measure"), "QuPath…", tmp_path / "slide.geojson")

    exported = hn.read_nuclei(tmp_path / "slide.geojson")
    labels = np.asarray(exported.labels)
    assert (labels[unwanted], labels[tuple(glass)]) == (0, 99_999)
    assert np.array_equal(hn.open_project(tmp_path / "slide.histonuclei").nuclei.labels, labels)
    for name in ("tumour", "immune"):
        assert list(exported.classes.values()).count(name) == pytest.approx(
            (table["class"] == name).sum(), rel=slide.tolerance
        )


def test_train_on_one_folder_and_apply_to_another(window, source, tmp_path):
    expected = {}
    for number, (image, name, patient) in enumerate(materials.cohort(source)):
        folder = tmp_path / "train" / name / patient
        if number % 8 > 5:
            folder, expected[f"{image.name}.png"] = tmp_path / "new", name
        write_picture(folder / f"{image.name}.png", image.read())
    tab = window.dock("Classify").images
    window.press(tab, "Folder…", tmp_path / "train")
    assert tab.source_note.text().endswith(" malignant, from 6 patients.")
    window.press(tab, "Train and score")
    assert "by patient, over 6 patients" in tab.report_view.toPlainText()
    tab.report_view.anchorClicked.emit(QUrl("#0"))
    window.settle()
    window.press(tab, "Classify this image")
    assert tab.verdict.text().startswith(Path(tab.report["misclassified"][0]["image"]).stem)

    batch = window.dock("Batch")
    window.press(batch, "Images…", tmp_path / "new")
    batch.outline.setChecked(False)
    window.press(batch, "Run")
    assert batch.message.text()[:200].split(",")[0] == "4 done"
    assert "predictions.csv" in batch.message.text()
    predictions = pd.read_csv(tmp_path / "new-results/predictions.csv", index_col="image")
    assert predictions["class"].to_dict() == expected
    if sys.platform != "win32":
        arguments = shlex.split(batch.command.toPlainText())[1:]
        command = [
            sys.executable,
            "-c",
            "from napari_histonuclei.cli.app import main; main()",
            *arguments,
        ]
        assert subprocess.check_output(command, text=True).count("already done") == 4


def test_paint_tissue_train_ga_pca_dt_and_run_a_batch(window, source, tmp_path):
    fields, folder = materials.fields(source), tmp_path / "images"
    for name, picture in zip(("biopsy", "second"), fields.pictures, strict=True):
        write_picture(folder / f"{name}.png", picture)
    (folder / "broken.png").write_text("x")

    def agreement(classes, mask):
        return np.mean([(classes[mask == value] == value).mean() for value in (1, 2)])

    segment, mask = window.dock("Segment"), fields.masks[0]
    window.press(segment, "Open…", folder / "biopsy.png")
    window.type(segment.pixel_size, str(fields.pixel_size))
    session, tab = segment.session, window.dock("Classify").pixels
    for value, name in ((1, "tumour"), (2, "stroma")):
        window.type(tab.classes.new_name, name)
        session.scribbles_view.layer.brush_size = 12
        for place in inner_places(mask == value, 8):
            window.drag(session.base, place, place + 3)
    assert agreement(window.viewer.layers["tissue classes"].data, mask) > 0.8
    assert "mm²" in tab.classes.list.item(0).text()

    tab.region_class.setCurrentText("tumour")
    window.press(tab, "Use as regions")
    window.press(window.dock("Segment"), "Run")
    everywhere = hn.measure(session.image, hn.segment(session.image))[["y", "x"]].to_numpy(int)
    assert session.work.labels.count() == pytest.approx(
        (mask[tuple(everywhere.T)] == 1).sum(), rel=0.3
    )

    tab.form.editors["recipe"].setCurrentText("ga-pca-dt")
    window.press(tab, "Train and score")
    assert "still an earlier model's" in tab.message.text()
    assert "components explain" in tab.search.note.text()
    assert "spatial blocks" in tab.report_view.toPlainText()
    window.press(tab, "Show filter")
    assert window.viewer.layers["filter: raw"].data.shape == mask.shape

    batch = window.dock("Batch")
    window.press(batch, "Images…", folder)
    window.press(batch, "Run")
    assert [outcome.status for outcome in batch.review.outcomes] == ["done", "failed", "done"]
    out = tmp_path / "images-results"
    assert agreement(tifffile.imread(out / "second.classes.tif"), fields.masks[1]) > 0.7

    window.press(batch, "Next")
    correct, before = window.dock("Correct"), pd.read_csv(out / "summary.csv")["nuclei"][0]
    correct.use("Delete", correct.session.work.labels.extents().centroids[5:6])
    batch.review.results.setCurrentRow(2)
    window.settle()
    assert pd.read_csv(out / "summary.csv")["nuclei"][0] == before - 1
    shown = [layer.name for layer in window.viewer.layers if is_image(layer) and layer.visible]
    assert (shown, len(window.workspace.sessions)) == (["second"], 2)

    before = pd.read_csv(out / "summary.csv").set_index("name")["nuclei"]["second"]
    correct.use("Delete", correct.session.work.labels.extents().centroids[5:6])
    window.press(batch, "Next")
    assert batch.message.text() == "This is the last image."
    assert pd.read_csv(out / "summary.csv").set_index("name")["nuclei"]["second"] == before - 1

    correct.session.regions.add([Region("edge", box(0, 0, 99, 99))])
    window.settle()
    batch.review.results.setCurrentRow(0)
    window.settle()
    assert not abandoned_autosaves()
