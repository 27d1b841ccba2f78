import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import distance_transform_cdt

from napari_histonuclei.cli.app import main
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.samples.synthetic import synthetic_cohort


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        monkeypatch.setattr(sys, "argv", ["histonuclei", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        out, errors = capsys.readouterr()
        assert ended.value.code == status, errors
        return errors if status else out

    return call


def test_help_loads_nothing_heavy():
    script = "import sys, napari_histonuclei.cli.app; print({'numpy', 'napari', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_demo_writes_files_where_there_is_no_display(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run("demo")
    assert (
        len(pd.read_csv("demo/synthetic.nuclei.csv"))
        == len(np.unique(tifffile.imread("demo/synthetic.labels.tif"))) - 1
        > 300
    )
    assert (tmp_path / "demo/synthetic.overlay.png").exists()
    assert "no display" in run("view", 1)


def test_a_bad_file_is_reported_and_the_others_are_done(run, image_file, tissue, tmp_path):
    (image_file.parent / "a.png").write_bytes(image_file.read_bytes()[:999])
    for stray in ("notes.txt", "._biopsy.png", "Thumbs.db"):
        (image_file.parent / stray).write_text("x")
    write_picture(image_file.parent / "dapi.png", (tissue.nuclei.labels > 0) * np.uint8(200))
    errors = run("segment images missing.png --out out --geojson", 1).splitlines()
    assert [
        ("a.png" in errors[0], "fluorescence" in errors[1], "missing.png" in errors[2]),
        len(errors),
    ] == [(True,) * 3, 3]
    summary = pd.read_csv("out/summary.csv")
    assert summary["status"].tolist() == ["failed", "done", "failed", "failed"]
    assert summary["pixel_size_um"].isna().all()
    assert list(pd.read_csv("out/biopsy.nuclei.csv"))[:4] == ["label", "x", "y", "area_px2"]
    write_labels(tmp_path / "truth/biopsy.tif", tissue.nuclei.labels)
    assert json.loads(run("score truth out --json"))["aji"] > 0.85
    assert "mean" in run("score truth/biopsy.tif out/biopsy.geojson")


def test_subfolders_that_are_not_searched_are_named(run, image_file):
    write_picture(image_file.parent / "case-2/deeper/a.png", np.full((9, 9), 240, np.uint8))
    (image_file.parent / "no-images").mkdir()
    _, remark = run("segment images --out images/out").splitlines()
    assert "case-2: its images were passed over" in remark
    summary = pd.read_csv("images/out/summary.csv")
    assert summary[["image", "status"]].to_numpy().tolist() == [
        ["biopsy.png", "done"],
        ["case-2", "passed over"],
    ]
    for inputs in ("images images/case-2", "images/biopsy.png"):
        assert "passed over" not in run(f"segment {inputs} --out images/out")


def test_stages_with_settings_and_pictures(run, image_file, tmp_path):
    (tmp_path / "s.json").write_text('{"method": "stages", "max_diameter_um": 6}')
    run("segment images --out out --settings s.json --pixel-size 0.25 --save-stages")
    assert pd.read_csv("out/biopsy.nuclei.csv")["area_um2"].max() <= np.pi * 9
    assert len(list((tmp_path / "out/biopsy.stages").glob("*.png"))) == 13
    assert json.loads((tmp_path / "out/settings.json").read_text())["method"] == "stages"


@pytest.mark.parametrize(
    "line",
    [
        "segment images",
        "segment images --out out --method magic",
        "segment images --out out --pixel-size 40",
        "segment images --out out --settings none.json",
        "segment images --out out --within tumour",
        "segment images --out out --workers 2 --scheduler tcp://127.0.0.1:1",
        "convert a.tif a.docx",
        "train images images --out m --recipe ga-pca-dt",
        "train pixels images --out m --set serch=large",
    ],
)
def test_a_wrong_call_ends_with_status_2_and_writes_nothing(line, run, image_file, tmp_path):
    assert run(line, 2)
    assert not (tmp_path / "out").exists()


def test_measure_and_convert(run, image_file, tissue, tmp_path):
    write_labels(tmp_path / "a.tif", labels := tissue.nuclei.labels * np.uint32(1_000_003))
    run("convert a.tif a.geojson --image images/biopsy.png")
    run("convert a.geojson b.tif")
    assert np.array_equal(tifffile.imread("b.tif"), labels)
    run("measure images/biopsy.png a.geojson --out a.csv --pixel-size 0.5")
    assert pd.read_csv("a.csv")["area_um2"].sum() == (labels > 0).sum() / 4


def test_train_and_predict_images(run, tmp_path):
    for image, name, patient in synthetic_cohort()[::2]:
        write_picture(tmp_path / "data" / name / patient / f"{image.name}.png", image.read())
    assert "Balanced accuracy 1.000" in run(
        "train images data --out model --report r.json --pixel-size 0.25"
    )
    assert {"balanced_accuracy", "macro_f1", "confusion", "split"} <= json.loads(
        (tmp_path / "r.json").read_text()
    ).keys()
    assert "<img" in (tmp_path / "r.html").read_text("utf-8")
    run("predict model data --out out")
    table = pd.read_csv("out/predictions.csv")
    assert list(table)[:4] == ["image", "class", "probability_benign", "probability_malignant"]
    assert table["class"].tolist() == ["benign"] * 4 + ["malignant"] * 4


def test_train_and_predict_nuclei_and_pixels(run, image_file, tissue, tmp_path):
    labels = tissue.nuclei.labels
    types = np.array(
        [0, *(3 if name == "tumour" else 7 for name in tissue.nuclei.classes.values())], np.uint8
    )
    write_labels(tmp_path / "labels/biopsy.tif", labels)
    write_picture(tmp_path / "types/biopsy.png", types[labels])
    write_picture(tmp_path / "masks/biopsy.png", (tissue.tissue == 1) * np.uint8(255))
    run("train nuclei . --out nuclei.model")
    run("predict nuclei.model images --labels labels --out typed")
    table = pd.read_csv("typed/biopsy.nuclei.csv")
    assert (table["class"] == types[table["label"]]).mean() > 0.95
    run("train pixels . --out pixels.model")
    run("predict pixels.model images --out tissue")
    assert (
        tifffile.imread("tissue/biopsy.classes.tif") == (tissue.tissue == 1) * 255
    ).mean() > 0.95
    run(
        "segment images --out both --model pixels.model --model nuclei.model --within 255 --pixel-size 0.25"
    )
    counts = pd.read_csv("both/biopsy.summary.csv", dtype={"class": str}).set_index(
        ["region", "class"]
    )["nuclei"]
    assert counts["255", "3"] == pytest.approx((types == 3).sum(), rel=0.12)
    far = (
        distance_transform_cdt(tissue.tissue != 1)[64:-64, 64:-64]
        * (tissue.tissue == 2)[64:-64, 64:-64]
    )
    top, left = np.unravel_index(far.argmax(), far.shape)
    write_picture(
        tmp_path / "clear/none.png", tissue.image.read()[top : top + 128, left : left + 128]
    )
    run("segment clear --out none --model pixels.model --within 255 --geojson")
    run("segment clear --out all")
    assert pd.read_csv("all/summary.csv")["nuclei"][0] > 0
    assert pd.read_csv("none/summary.csv")[["area_of_255_mpx", "nuclei"]].to_numpy().tolist() == [
        [0, 0]
    ]
    assert json.loads((tmp_path / "none/none.geojson").read_text())["features"] == []
    assert "not readable as a model" in run("predict images/biopsy.png images --out x", 1)
