import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from shapely import box
from shapely.geometry import mapping

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import read_labels, write_labels
from napari_histonuclei.jobs import one_image
from napari_histonuclei.jobs.batch import run_batch
from napari_histonuclei.jobs.ledger import Ledger
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.segmentation.settings import Settings
from tests.files.vendors import write_mrxs
from tests.jobs.runs import results, statuses


def test_finished_work_is_skipped_until_something_changes(image_file, tmp_path, other_tissue):
    out, inputs = tmp_path / "out", [image_file.parent]
    assert statuses(inputs, out) + statuses(inputs, out) == ["done", "skipped"]
    assert statuses(inputs, out, Plan(pixel_size=0.25)) == ["done"]
    write_picture(image_file, other_tissue.image.read())
    assert statuses(inputs, out, Plan(pixel_size=0.25)) == ["done"]
    (out / "biopsy.nuclei.csv").unlink()
    assert statuses(inputs, out, Plan(pixel_size=0.25)) == ["done"]


def test_inputs_of_one_name_never_overwrite_each_other(image_file, tmp_path):
    twin, cousin = (
        shutil.copy(image_file, image_file.with_name("Biopsy.tif")),
        shutil.copy(image_file, tmp_path / "biopsy.png"),
    )
    for inputs in ([image_file, twin], [cousin], [image_file]):
        statuses(inputs, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/summary.csv")["name"].str.lower().nunique() == 3
    assert len(list((tmp_path / "out").glob("*.labels.tif"))) == 3


def test_regions_come_from_files_named_after_the_images(image_file, tmp_path):
    (tmp_path / "regions").mkdir()
    area = {
        "type": "Feature",
        "geometry": mapping(box(0, 0, 200, 400)),
        "properties": {"name": "edge"},
    }
    (tmp_path / "regions/BIOPSY.geojson").write_text(json.dumps(area))
    shutil.copy(image_file, image_file.with_name("other.png"))
    assert statuses(
        [image_file.parent], tmp_path / "out", Plan(pixel_size=0.25, regions=tmp_path / "regions")
    ) == ["done", "failed"]
    table = pd.read_csv(tmp_path / "out/biopsy.nuclei.csv")
    assert set(table["region"]) == {"edge"}
    assert table["x"].max() < 200
    summary = pd.read_csv(tmp_path / "out/biopsy.summary.csv").iloc[1]
    assert summary["density_per_mm2"] == pytest.approx(len(table) / 0.005)


def test_only_our_own_outputs_are_replaced_or_withdrawn(image_file, tmp_path):
    out, geojson = tmp_path / "out", tmp_path / "out/biopsy.geojson"
    statuses([image_file], out, Plan(geojson=True))
    statuses([image_file], out, Plan(pixel_size=0.3))
    assert not geojson.exists()
    geojson.write_text("the user's own")
    assert statuses([image_file], out, Plan(geojson=True)) + statuses([image_file], out) == [
        "failed",
        "done",
    ]
    assert geojson.read_text() == "the user's own"


def test_a_fault_of_ours_in_one_image_does_not_stop_the_next(image_file, tmp_path, monkeypatch):
    faults, summarise = [KeyError("x")], one_image.Summary

    def once(*given):
        if faults:
            raise faults.pop()
        return summarise(*given)

    monkeypatch.setattr(one_image, "Summary", once)
    assert statuses(
        [image_file, shutil.copy(image_file, tmp_path / "b.png")], tmp_path / "out"
    ) == ["failed", "done"]


def test_a_disk_that_fills_just_after_the_labels_does_not_bar_the_next_run(
    image_file, tmp_path, monkeypatch
):
    def full(_, entry):
        if entry.name:
            raise HistonucleiError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "record", full)
        assert statuses([image_file], tmp_path / "out") == ["failed"]
    assert statuses([image_file], tmp_path / "out") == ["done"]


def test_a_change_to_any_file_of_a_slide_is_noticed(tissue, other_tissue, tmp_path):
    (tmp_path / "new").mkdir()
    for name, sample in (("a.mrxs", tissue), ("new/a.mrxs", other_tissue)):
        write_mrxs(tmp_path / name, sample.image.read()[:256, :512])
    inputs, out = [tmp_path / "a.mrxs"], tmp_path / "out"
    assert statuses(inputs, out) == ["done"]
    (tmp_path / "a/.DS_Store").write_text("a Mac showed this folder")
    assert statuses(inputs, out) == ["skipped"]
    shutil.copytree(tmp_path / "new/a", tmp_path / "a", dirs_exist_ok=True)
    assert statuses(inputs, out) == statuses([tmp_path / "new"], tmp_path / "fresh") == ["done"]
    assert results(out)["a.nuclei.csv"] == results(tmp_path / "fresh")["a.nuclei.csv"]


def test_an_image_that_changes_during_its_run_is_done_again(image_file, other_tissue, tmp_path):
    def change(share):
        if 0.5 < share < 1:
            write_picture(image_file, other_tissue.image.read())

    out = tmp_path / "out"
    assert statuses([image_file], out, progress=change) == statuses([image_file], out) == ["done"]


def test_a_rerun_reports_the_file_that_crashed_and_goes_on(image_file, tmp_path, monkeypatch):
    shutil.copy(image_file, image_file.with_name("a-fatal.png"))
    (tmp_path / "sitecustomize.py").write_text(
        "import os, PIL.Image\n"
        "decode = PIL.Image.open\n"
        "PIL.Image.open = lambda p, **k: os._exit(139) if 'fatal' in p.name else decode(p, **k)\n"
    )
    inputs, out = [image_file.parent], tmp_path / "out"
    script = "from napari_histonuclei.cli.app import main; main()"
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        command = [sys.executable, "-c", script, "segment", *inputs, "--out", out]
        assert subprocess.run(command).returncode == 139
        fatal, sound = run_batch(inputs, out, Plan())
        assert ("a-fatal.png: it crashes" in fatal.message, sound.status) == (True, "done")
        assert statuses(inputs, out) == ["failed", "skipped"]
    assert statuses(inputs, out) == ["done", "skipped"]  # as after a kill that was not its fault


def test_files_of_the_users_are_kept_under_another_name(image_file, tmp_path):
    (out := tmp_path / "out").mkdir()
    names = ("summary.csv", "settings.json", "biopsy.nuclei.csv")
    for name in (*names, "predictions.csv"):
        (out / name).write_text("mine")
    statuses([image_file], out)
    (out / names[2]).write_text("edited")
    assert statuses([image_file], out, Plan(geojson=True)) == ["done"]
    assert {path.name: path.read_text() for path in out.glob("kept-*")} == {
        **{f"kept-1-{name}": "mine" for name in names},
        "kept-2-biopsy.nuclei.csv": "edited",
    }
    assert (out / "predictions.csv").read_text() == "mine"


def test_results_pass_on_only_to_the_same_image(image_file, other_tissue, tmp_path):
    statuses([image_file], out := tmp_path / "out")
    first = results(out)["biopsy.nuclei.csv"]
    moved = image_file.parent.rename(tmp_path / "archive")
    write_picture(tmp_path / "day-2/biopsy.png", other_tissue.image.read())
    assert [o.name for o in run_batch([tmp_path / "day-2", moved], out, Plan())] == [
        "day-2_biopsy",
        "biopsy",
    ]
    assert results(out)["biopsy.nuclei.csv"] == first
    assert len(pd.read_csv(out / "summary.csv")) == 2


def test_a_copied_study_counts_each_image_once(image_file, tmp_path):
    statuses([image_file], tmp_path / "images/out")
    copy = shutil.copytree(tmp_path / "images", tmp_path / "copy")
    statuses([copy / image_file.name], copy / "out")
    assert pd.read_csv(copy / "out/summary.csv")["name"].tolist() == ["biopsy"]


def test_a_renamed_image_counts_once(image_file, tmp_path):
    statuses([image_file.parent], out := tmp_path / "out")
    image_file.rename(image_file.with_stem("fixed"))
    statuses([image_file.parent], out)
    image_file.parent.rename(tmp_path / "archive")
    statuses([], out)
    summary = pd.read_csv(out / "summary.csv").sort_values("status")
    assert summary["status"].tolist() == ["done", "renamed"]
    assert summary["nuclei"].isna().tolist() == [False, True]


def test_the_last_runs_figures_are_gone_before_its_tables_are(image_file, tmp_path):
    statuses([image_file], out := tmp_path / "out")
    rerun = run_batch([image_file], out, Plan(Settings(sensitivity=0.1)))
    next(rerun)  # as far as a killed process gets
    assert pd.read_csv(out / "summary.csv")["status"].tolist() == ["not done"]


def test_a_mistyped_input_leaves_the_last_settings(image_file, tmp_path):
    statuses([image_file], out := tmp_path / "out", Plan(Settings(sensitivity=0.7)))
    settings = results(out)["settings.json"]
    assert statuses([tmp_path / "imagse"], out) == ["failed"]
    assert results(out)["settings.json"] == settings


def test_an_edit_in_the_middle_of_large_labels_is_noticed(
    image_file, tissue, tmp_path, monkeypatch
):
    monkeypatch.setattr("napari_histonuclei.files.fingerprint.ENDS", 1000)
    labels, plan = tissue.nuclei.labels.copy(), Plan(labels=tmp_path / "mine.tif")
    for label in (7000, 8000):
        labels[240:245, 240:245] = label
        tifffile.imwrite(plan.labels, labels)
        assert statuses([image_file], tmp_path / "out", plan) == ["done"]


def test_namesakes_carry_their_folders_and_find_their_own_regions(image_file, tmp_path):
    for folder, file, width in (("a/x", "a/x/1", 100), ("b/x", "b_x_1", 200), ("c", "1", 300)):
        (tmp_path / "in" / folder).mkdir(parents=True)
        shutil.copy(image_file, tmp_path / "in" / folder / "1.png")
        (path := tmp_path / f"regions/{file}.geojson").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(mapping(box(0, 0, width, 400))))
    inputs = [tmp_path / "in/a", tmp_path / "in/b", tmp_path / "in/c"]
    statuses(inputs, tmp_path / "out", Plan(regions=tmp_path / "regions"))
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary["name"].tolist() == ["a_x_1", "b_x_1", "in_c_1"]
    assert summary["area_mpx"].fillna(0).tolist() == [0.04, 0.08, 0]


def test_rows_made_with_other_settings_say_so(image_file, tmp_path):
    other, out = shutil.copy(image_file, image_file.with_name("other.png")), tmp_path / "out"
    for inputs, sensitivity, marked in (([image_file], 0.5, 0), ([other], 0.5, 0), ([other], 1, 1)):
        statuses(inputs, out, Plan(Settings(sensitivity=sensitivity)))
        assert pd.read_csv(out / "summary.csv")["message"].notna().sum() == marked


@pytest.mark.parametrize("option", ["pixel_size", "regions", "labels"])
def test_rows_made_with_other_options_say_so(option, image_file, tissue, tmp_path):
    (regions := tmp_path / "a.geojson").write_text(json.dumps(mapping(box(0, 0, 200, 200))))
    write_labels(labels := tmp_path / "true.tif", tissue.nuclei.labels)
    value = {"pixel_size": 0.5, "regions": regions, "labels": labels}[option]
    statuses([image_file], out := tmp_path / "out", Plan(**{option: value}))
    statuses([shutil.copy(image_file, image_file.with_name("other.png"))], out)
    assert pd.read_csv(out / "summary.csv")["message"].notna().tolist() == [True, False]


def test_a_row_owns_up_to_two_pixel_sizes(image_file, models, tmp_path):
    statuses([image_file], out := tmp_path / "out", Plan(pixel_size=0.25))
    judging = Plan(model_paths=(models["pixels"],), always_outline=False)
    for size, marked in ((0.5, True), (0.25, False)):
        statuses([image_file], out, replace(judging, pixel_size=size))
        assert pd.read_csv(out / "summary.csv")["message"].notna().tolist() == [marked]


def test_only_classified_images_have_counts_by_class(image_file, models, tmp_path):
    statuses([image_file], out := tmp_path / "out")
    write_picture(glass := tmp_path / "glass.png", np.full((300, 300, 3), 240, np.uint8))
    statuses([glass], out, Plan(pixel_size=0.25, model_paths=(models["nuclei"],)))
    counts = pd.read_csv(out / "summary.csv")["nuclei_tumour"]
    assert counts.fillna(-1).tolist() == [-1, 0]


def test_nothing_of_an_image_outlives_its_replacement(image_file, models, tmp_path):
    out, paths = tmp_path / "out", (models["images"], models["pixels"])
    statuses([image_file], out, Plan(model_paths=paths, save_stages=True))
    write_picture(image_file, np.full((300, 300, 3), 240, np.uint8))
    plan = Plan(model_paths=paths[:1], always_outline=False)
    assert statuses([image_file], out, plan) == ["failed"]
    assert set(results(out)) == {"summary.csv", "settings.json"}


def test_given_labels_survive_and_match_the_table(image_file, models, tissue, tmp_path):
    statuses([image_file], out := tmp_path / "out", Plan(geojson=True))
    plan = Plan(model_paths=(models["nuclei"],), labels=out / "biopsy.geojson")
    assert statuses([image_file], out, plan) == ["done"]
    assert plan.labels.exists()
    write_labels(tmp_path / "true.tif", tissue.nuclei.labels)
    statuses([image_file], out, plan := replace(plan, labels=tmp_path / "true.tif"))
    assert np.array_equal(read_labels(out / "biopsy.labels.tif"), tissue.nuclei.labels)
    with pytest.raises(HistonucleiError, match="cannot be for 2 images"):
        statuses([image_file, tmp_path / "b.png"], out, plan)
    with pytest.raises(HistonucleiError, match="judge the whole image"):
        Plan(model_paths=(models["pixels"],), always_outline=False, regions=out).check()


@pytest.mark.parametrize("labels", ["../labels", ".."])
def test_an_image_is_never_taken_for_its_own_labels(labels, image_file, tmp_path, monkeypatch):
    for folder in ("labels", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(HistonucleiError, match="no file named biopsy"):
        Plan(labels=Path(labels)).companions(Path("../images/biopsy.png"), "biopsy")


def test_results_outlast_another_kind_of_run_and_a_damaged_image(image_file, models, tmp_path):
    judging = Plan(model_paths=(models["images"], models["pixels"]), always_outline=False)
    statuses([image_file], out := tmp_path / "out", judging)
    judged = pd.read_csv(out / "summary.csv")
    statuses([image_file], out)
    assert pd.read_csv(out / "summary.csv")[judged.columns].equals(judged)
    assert len(pd.read_csv(out / "predictions.csv")) == 1
    image_file.write_bytes(image_file.read_bytes()[:999])
    assert statuses([image_file], out, judging) == ["failed"]
    assert (out / "biopsy.labels.tif").exists()
