import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import distance_transform_cdt

import napari_histonuclei as hn
from napari_histonuclei.cli.app import main
from napari_histonuclei.files.geojson import nucleus_features, write_geojson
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
        "train images a.csv --out a.csv",
        "train images images --out m.html --report m.json",
        "train images images --out .",
        "train nuclei . --out images/a.png",
        "measure a.png a.tif --settings s.json --out s.json",
        "measure a.png a.tif --out a.xlsx",
        "measure a.png a.tif --out b.tif",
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


@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
def test_convert_replaces_labels_but_never_an_image(channels, run, tissue, tmp_path):
    write_labels(tmp_path / "a.tif", tissue.nuclei.labels)
    glass = np.pad(tissue.image.read(), ((600, 0), (600, 0), (0, 0)), constant_values=255)
    tifffile.imwrite("image.tif", pixels := glass[..., channels])
    assert "left as it is" in run("convert a.tif image.tif", 1)
    assert np.array_equal(tifffile.imread("image.tif"), pixels)
    for target in ("b.tif", "b.zarr") * 2:
        run(f"convert a.tif {target}")


def test_geojson_keeps_guesses_as_guesses_and_fits_only_its_image(
    run, image_file, tissue, tmp_path
):
    nuclei = tissue.nuclei
    features = nucleus_features(nuclei.labels, nuclei.classes, guessed={2, 3})
    write_geojson(tmp_path / "a.geojson", tissue.image.shape, features)
    for options in ("", "--image images/biopsy.png"):
        run(f"convert a.geojson b.geojson {options}")
        again = hn.read_nuclei("b.geojson")
        assert (again.classes, again.guessed) == (nuclei.classes, {2, 3})
        assert ("area_px2" in (tmp_path / "b.geojson").read_text()) == bool(options)
    write_picture(tmp_path / "part.png", tissue.image.read()[:400])
    assert "is for 560 × 480" in run("measure part.png a.geojson --out a.csv", 1)


def test_each_patch_of_a_mask_is_a_nucleus(run, image_file, tmp_path):
    mask = np.zeros((480, 560), np.uint8)
    mask[10:20, 10:20] = mask[40:60, 10:20] = mask[10:40, 50:60] = 255
    write_picture(tmp_path / "mask.png", mask)
    run("measure images/biopsy.png mask.png --out a.csv")
    assert sorted(pd.read_csv("a.csv")["area_px2"]) == [100, 200, 300]
    assert hn.score(mask > 0, hn.read_nuclei("mask.png"))["pq"] == 1


def test_measure_agrees_with_segment_under_the_same_settings(run, image_file, tmp_path):
    (tmp_path / "s.json").write_text('{"stages": {"chromatin": {"threshold_factor": 1.3}}}')
    run("segment images --out out --settings s.json")
    run("measure images/biopsy.png out/biopsy.labels.tif --out a.csv --settings s.json")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), pd.read_csv("out/biopsy.nuclei.csv"))
    assert json.loads(run("score out/biopsy.labels.tif out --json"))["aji"] == 1


def test_a_truth_may_end_in_json_beside_other_json(run, image_file, tmp_path):
    run("segment images --out out --geojson")
    (tmp_path / "truth").mkdir()
    (tmp_path / "out/biopsy.geojson").rename(tmp_path / "truth/biopsy.json")
    (tmp_path / "truth/notes.json").write_text("{}")
    for truth in ("truth", "out"):
        scores = json.loads(run(f"score {truth} out --json"))
        assert (scores["images"], scores["aji"]) == (1, 1)


def test_masks_pair_by_subfolder_and_must_be_saved_alike(run, tissue, tmp_path):
    for folder in ("p1", "p2"):
        write_picture(tmp_path / "images" / folder / "1.png", tissue.image.read())
    write_picture(tmp_path / "masks/1.png", mask := (tissue.tissue == 1).view(np.uint8))
    assert "p1_1" in run("train pixels . --out model", 1)
    for folder, value in (("p1", 1), ("p2", 255)):
        write_picture(tmp_path / "masks" / folder / "1.png", mask * np.uint8(value))
    assert "with 255" in run("train pixels . --out model", 1)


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
