"""The three jobs of the tutorials, from start to finish."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QUrl

import napari_histonuclei as hn
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.plugin.layers import look_at
from napari_histonuclei.samples.synthetic import synthetic_cohort, synthetic_tissue
from tests.helpers import treat_as_slides, write_pyramid


def test_count_tumour_and_immune_nuclei_on_a_slide(window, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 512)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WHOLE_PIXELS", 100_000)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WINDOW_PIXELS", 60_000)
    tissue = synthetic_tissue((900, 1400))
    truth = dict(
        zip(
            tissue.nuclei.ids.tolist(),
            hn.measure(tissue.image, tissue.nuclei)[["y", "x"]].to_numpy(),
            strict=True,
        )
    )
    segment = window.dock("Segment")
    window.press(segment, "Open…", write_pyramid(tmp_path / "slide.tif", tissue.image.read()))
    session = segment.session
    segment.scope.setCurrentText("the whole image")
    window.press(segment, "Run")
    assert window.viewer.layers["nucleus density"].visible

    def go_to(place):
        look_at(window.viewer, session.base, place, 90)
        window.settle()

    tab = window.dock("Classify").nuclei
    for name in ("tumour", "immune", "stromal"):
        window.type(tab.classes.new_name, name)
        for label in [label for label, own in tissue.nuclei.classes.items() if own == name][:6]:
            go_to(truth[label])
            window.click(session.base, truth[label])
    assert not window.viewer.layers["nucleus density"].visible
    assert session.view.layer.data.size < 500_000
    window.press(tab, "Least certain")
    assert session.view.layer.selected_label not in session.work.state.classes

    correct = window.dock("Correct")
    go_to(truth[200])
    window.press(correct, "Delete (D)")
    window.click(session.base, truth[200])
    glass = np.argwhere(tissue.tissue[50:-50, 50:-50] == 3)[9000] + 50
    go_to(glass)
    session.view.layer.mode, session.view.layer.selected_label = "paint", 99_999
    window.drag(session.base, glass, glass + 4)
    window.press(correct, "Save project…", tmp_path / "slide.histonuclei")
    window.press(window.dock("Measure"), "QuPath…", tmp_path / "slide.geojson")

    exported = hn.read_nuclei(tmp_path / "slide.geojson")
    labels = np.asarray(exported.labels)
    assert (labels[tuple(truth[200].astype(int))], labels[tuple(glass)]) == (0, 99_999)
    assert np.array_equal(hn.open_project(tmp_path / "slide.histonuclei").nuclei.labels, labels)
    for name in ("tumour", "immune"):
        assert list(exported.classes.values()).count(name) == pytest.approx(
            list(tissue.nuclei.classes.values()).count(name), rel=0.15
        )


def test_train_on_one_folder_and_apply_to_another(window, tmp_path):
    for number, (image, name, patient) in enumerate(synthetic_cohort()):
        name = "malignant" if number == 0 else name  # a wrong label, for the report to find
        folder = tmp_path / "new" if number % 8 > 5 else tmp_path / "train" / name / patient
        write_picture(folder / f"{image.name}.png", image.read())
    tab = window.dock("Classify").images
    window.press(tab, "Folder…", tmp_path / "train")
    window.press(tab, "Train and score")
    assert "by patient, over 6 patients" in tab.report_view.toPlainText()
    wrong = next(
        n for n, case in enumerate(tab.report["misclassified"]) if "synthetic 1a" in case["image"]
    )
    tab.report_view.anchorClicked.emit(QUrl(f"#{wrong}"))
    window.settle()
    window.press(tab, "Classify this image")
    assert tab.verdict.text().startswith("synthetic 1a: ")

    batch = window.dock("Batch")
    window.press(batch, "Images…", tmp_path / "new")
    batch.outline.setChecked(False)
    window.press(batch, "Run")
    assert batch.message.text()[:200].split(",")[0] == "4 done"
    assert (
        pd.read_csv(tmp_path / "new-results/predictions.csv")["class"].tolist()
        == ["benign"] * 2 + ["malignant"] * 2
    )
    if sys.platform != "win32":
        arguments = shlex.split(batch.command.toPlainText())[1:]
        command = [
            sys.executable,
            "-c",
            "from napari_histonuclei.cli.app import main; main()",
            *arguments,
        ]
        assert subprocess.check_output(command, text=True).count("already done") == 4


def test_paint_tissue_train_ga_pca_dt_and_run_a_batch(
    window, tissue, other_tissue, image_file, tmp_path
):
    session = window.workspace.open_image(tissue.image)
    tab = window.dock("Classify").pixels
    for value, name in ((1, "tumour"), (2, "stroma")):
        window.type(tab.classes.new_name, name)
        session.scribbles_view.layer.brush_size = 12
        places = np.argwhere(tissue.tissue[20:-20:40, 20:-20:40] == value) * 40 + 20
        for place in places[:: len(places) // 7]:
            window.drag(session.base, place, place + 3)
    is_tissue = tissue.tissue < 3
    assert (window.viewer.layers["tissue classes"].data == tissue.tissue)[is_tissue].mean() > 0.8
    assert "mm²" in tab.classes.list.item(0).text()

    tab.region_class.setCurrentText("tumour")
    window.press(tab, "Use as regions")
    window.press(window.dock("Segment"), "Run")
    assert session.work.labels.count() == pytest.approx(
        list(tissue.nuclei.classes.values()).count("tumour"), rel=0.3
    )

    tab.form.editors["recipe"].setCurrentText("ga-pca-dt")
    window.press(tab, "Train and score")
    assert "components explain" in tab.search.note.text()
    assert "spatial blocks" in tab.report_view.toPlainText()
    window.press(tab, "Show filter")
    assert window.viewer.layers["filter: raw"].data.shape == tissue.image.shape

    write_picture(image_file.with_name("second.png"), other_tissue.image.read())
    image_file.with_name("broken.png").write_text("x")
    batch = window.dock("Batch")
    window.press(batch, "Images…", image_file.parent)
    window.press(batch, "Run")
    assert [outcome.status for outcome in batch.outcomes] == ["done", "failed", "done"]
    out = tmp_path / "images-results"
    assert (tifffile.imread(out / "second.classes.tif") == other_tissue.tissue)[
        other_tissue.tissue < 3
    ].mean() > 0.7

    window.press(batch, "Next")
    correct, before = window.dock("Correct"), pd.read_csv(out / "summary.csv")["nuclei"][0]
    correct.use("Delete", correct.session.work.labels.extents().centroids[5:6])
    batch.results.setCurrentRow(2)
    window.settle()
    assert pd.read_csv(out / "summary.csv")["nuclei"][0] == before - 1
    assert "biopsy" not in window.viewer.layers
