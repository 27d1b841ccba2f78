import json
import os
import pkgutil
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shapely import box
from shapely.geometry import mapping

import napari_histonuclei as hn
from napari_histonuclei.classification.images.dataset import Case
from napari_histonuclei.classification.pixels.features import EncoderFeatures
from napari_histonuclei.core.errors import Cancelled, HistonucleiError
from napari_histonuclei.core.parallel import Workers, start_workers
from napari_histonuclei.core.regions import Region
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.work import Work
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import read_labels, write_labels
from napari_histonuclei.jobs import one_image
from napari_histonuclei.jobs.batch import run_batch
from napari_histonuclei.jobs.ledger import Ledger
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.review import open_result, project_path
from napari_histonuclei.project.project import save_project
from napari_histonuclei.samples.synthetic import synthetic_cohort
from napari_histonuclei.segmentation.tiles import is_glass
from tests.files.vendors import write_mrxs
from tests.helpers import treat_as_slides, write_pyramid


def statuses(inputs, out, plan=None, **options):
    return [outcome.status for outcome in run_batch(inputs, out, plan or Plan(), **options)]


@pytest.fixture
def slide(tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    return write_pyramid(
        tmp_path / "slide.tif",
        np.pad(tissue.image.read(), ((0, 0), (0, 700), (0, 0)), constant_values=243),
    )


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


def test_a_run_never_overwrites_corrections(image_file, tmp_path):
    out = tmp_path / "out"
    (outcome,) = run_batch([image_file], out, Plan())
    project, _ = open_result(out, outcome, Plan())
    work = Work(project.state)
    place = work.labels.extents().centroids[10:11]
    work.correct(tools.delete(work, place))
    work.classify([30], "=mine")
    save_project(project_path(out, outcome), project)
    for plan in (Plan(), Plan(hn.Settings(method="stages"))):
        assert statuses([image_file], out, plan) + statuses([image_file], out, plan) == [
            "done",
            "skipped",
        ]
        assert read_labels(out / "biopsy.labels.tif")[tuple(place[0].astype(int))] == 0
        assert pd.read_csv(out / "biopsy.nuclei.csv").dropna().set_index("label")[
            "class"
        ].to_dict() == {30: "'=mine"}

    write_labels(out / "biopsy.labels.tif", edited := np.ones((480, 560), np.uint32))
    assert statuses([image_file], out) == ["failed"]
    assert np.array_equal(read_labels(out / "biopsy.labels.tif"), edited)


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


def test_a_slide_gives_what_the_same_pixels_in_memory_do(slide, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.jobs.streamed_table.PART_ROWS", 10)
    monkeypatch.setattr("napari_histonuclei.measurement.measurer.SIDE", 64)
    assert statuses([slide], tmp_path / "out", Plan(geojson=True)) == ["done"]
    labels = np.asarray(read_labels(tmp_path / "out/slide.labels.zarr"))
    table = pd.read_csv(tmp_path / "out/slide.nuclei.csv").sort_values("label")
    rgb = hn.open_image(slide).read()
    monkeypatch.undo()
    assert hn.score(hn.segment(rgb, pixel_size=0.25), labels)["pq"] >= 0.995
    assert table.to_numpy() == pytest.approx(
        hn.measure(rgb, labels, pixel_size=0.25).to_numpy(), rel=1e-5, abs=1e-6
    )
    whole = pd.read_csv(tmp_path / "out/summary.csv").iloc[0]
    areas = table["area_um2"]
    assert [whole["nuclei"], whole["nucleus_area_variation"]] == pytest.approx(
        [len(areas), areas.std(ddof=0) / areas.mean()]
    )
    assert np.array_equal(hn.read_nuclei(tmp_path / "out/slide.geojson").labels, labels)


def test_glass_is_skipped_but_one_pale_nucleus_is_not():

    rgb = np.random.default_rng(0).normal(240, 1, (900, 900, 3)).astype(np.uint8)
    assert is_glass(hn.Image([rgb], ""), Window(0, 0, 900, 900), 15)
    rgb[400:420, 400:420] -= 20
    assert not is_glass(hn.Image([rgb], ""), Window(0, 0, 900, 900), 15)


@pytest.mark.parametrize(
    "stop", [Cancelled(), OSError(28, "No space left on device")], ids=["cancelled", "disk full"]
)
def test_a_stopped_slide_resumes_to_the_same_result(stop, slide, tmp_path, monkeypatch):
    statuses([slide], tmp_path / "unbroken")
    outline, save, calls = one_image._outline, np.savez, []
    monkeypatch.setattr(
        one_image, "_outline", lambda *given: calls.append(given) or outline(*given)
    )

    def failing(*given, **arrays):
        if len(calls) > 5:
            raise stop
        save(*given, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", failing)
        try:
            assert statuses([slide], tmp_path / "out", workers=Workers(1)) == ["failed"]
        except Cancelled:
            assert pd.read_csv(tmp_path / "out/summary.csv")["status"].tolist() == ["not done"]
    assert not (tmp_path / "out/slide.labels.zarr").exists()
    assert statuses([slide], tmp_path / "out", workers=Workers(1)) == ["done"]
    assert len(calls) == len({tile for _, tile in calls}) + 1
    assert (tmp_path / "out/slide.nuclei.csv").read_bytes() == (
        tmp_path / "unbroken/slide.nuclei.csv"
    ).read_bytes()
    assert not list((tmp_path / "out").rglob("*.npz"))


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, on loopback."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--scheduler-file",
        str(file := tmp_path / "scheduler.json"),
    ]
    dask = [sys.executable, "-m", "dask"]
    processes = [
        subprocess.Popen(
            [*dask, "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *common],
            **quiet,
        )
    ]
    processes += [
        subprocess.Popen(
            [
                *dask,
                "worker",
                "--no-nanny",
                "--nthreads",
                "1",
                "--dashboard-address",
                "127.0.0.1:0",
                *common,
            ],
            **quiet,
        )
        for _ in range(2)
    ]
    try:
        for _ in range(600):
            if file.exists() and file.read_text().endswith("}"):
                break
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_even_if_it_loses_a_worker(
    cluster, data, tmp_path, monkeypatch
):
    treat_as_slides(monkeypatch, above=1_000_000)
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 400)
    slide, (address, processes) = data / "formats/svs/cmu-1-small-region.svs", cluster

    def kill_one(share):
        if share > 0.1:
            processes[0].kill()

    statuses([slide], tmp_path / "local")
    with start_workers(scheduler=address) as workers:
        workers.client.wait_for_workers(2, timeout=60)
        assert statuses([slide], tmp_path / "out", workers=workers, progress=kill_one) == ["done"]
    assert processes[0].wait(10) != 0
    name = "cmu-1-small-region.nuclei.csv"
    assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()


def correct(image, out, plan, change):
    (outcome,) = run_batch([image], out, plan)
    save_project(project_path(out, outcome), change(open_result(out, outcome, plan)[0]))
    return outcome


def write_area(path, *bounds):
    path.write_text(
        json.dumps(
            {"type": "Feature", "geometry": mapping(box(*bounds)), "properties": {"name": "area"}}
        )
    )
    return path


def test_corrections_never_pass_to_another_image(image_file, other_tissue, tmp_path):
    out = tmp_path / "out"
    correct(image_file, out, Plan(), lambda project: project)
    saved = (out / "biopsy.histonuclei").read_bytes()
    write_picture(image_file, other_tissue.image.read())
    assert "another image" in next(run_batch([image_file], out, Plan())).message
    elsewhere = image_file.rename(tmp_path / "biopsy.png")
    assert [(o.name, o.status) for o in run_batch([elsewhere], out, Plan())] == [
        ("biopsy_png", "done")
    ]
    assert (out / "biopsy.histonuclei").read_bytes() == saved


def test_a_corrected_image_follows_new_regions_and_pixel_sizes(image_file, tmp_path):
    out, regions = tmp_path / "out", write_area(tmp_path / "r.geojson", 0, 0, 200, 200)
    fold = Region("fold", box(0, 0, 560, 100), excluded=True)
    outcome = correct(
        image_file, out, Plan(regions=regions), lambda p: replace(p, regions=[*p.regions, fold])
    )
    plan = Plan(pixel_size=0.26, regions=write_area(regions, 0, 0, 500, 300))
    assert statuses([image_file], out, plan) == ["done"]
    table = pd.read_csv(out / "biopsy.nuclei.csv")
    assert table["y"].min() > 99
    assert table["x"].max() > 400
    assert pd.read_csv(out / "summary.csv")["nuclei"].tolist() == [len(table)]
    assert open_result(out, outcome, Plan())[0].image.known_um == 0.26


def test_a_project_with_no_nuclei_does_not_stand_in_for_a_run(image_file, tmp_path):
    correct(
        image_file,
        tmp_path / "out",
        Plan(),
        lambda p: replace(p, state=Work.of(np.zeros(p.image.shape, int)).state),
    )
    statuses([image_file], tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/biopsy.nuclei.csv")) > 50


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


@pytest.fixture(scope="module")
def models(other_tissue, tmp_path_factory):
    """The file of a model of each kind."""
    trained = {
        "images": hn.train_images([Case(*sample) for sample in synthetic_cohort()[::4]]),
        "nuclei": hn.train_nuclei([(other_tissue.image, other_tissue.nuclei)]),
        "pixels": hn.train_pixels([(other_tissue.image, other_tissue.tissue - 1)]),
    }
    folder = tmp_path_factory.mktemp("models")
    for kind, result in trained.items():
        result.model.save(folder / kind)
    return {kind: folder / kind for kind in trained}


def test_all_three_kinds_of_model_run_on_a_slide(models, tissue, tmp_path, monkeypatch):
    rgb = np.pad(tissue.image.read(), ((0, 0), (0, 1400), (0, 0)), constant_values=245)
    whole = hn.predict(models["pixels"], rgb).mask
    typed = list(hn.predict(models["nuclei"], rgb, pixel_size=0.25).classes.values())
    treat_as_slides(monkeypatch)
    monkeypatch.setattr(EncoderFeatures, "tile", 500)
    plan = Plan(model_paths=tuple(models.values()))
    assert statuses([write_pyramid(tmp_path / "slide.tif", rgb)], tmp_path / "out", plan) == [
        "done"
    ]
    assert (np.asarray(read_labels(tmp_path / "out/slide.classes.zarr")) == whole).mean() > 0.99
    summary = pd.read_csv(tmp_path / "out/summary.csv").iloc[0]
    assert summary["class"] == "malignant"
    assert summary["nuclei_tumour"] == pytest.approx(typed.count("tumour"), abs=1)
    assert summary["area_of_0_mm2"] == pytest.approx((whole == 0).sum() / 16e6, rel=0.02)


def results(out):
    files = (path for path in out.rglob("*") if path.is_file())
    named = {path.relative_to(out).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith(".")}


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        ("images", "classification.images.predict._judge"),
        ("pixels", "classification.pixels.predict._predict_tile"),
        ("nuclei", "jobs.table_classes.classify_nuclei"),
    ],
)
def test_a_stopped_model_resumes_to_the_same_result(
    kind, step, models, slide, tmp_path, monkeypatch
):
    monkeypatch.setattr(EncoderFeatures, "tile", 400)
    monkeypatch.setattr("napari_histonuclei.jobs.streamed_table.PART_ROWS", 1)
    monkeypatch.setattr("napari_histonuclei.measurement.measurer.SIDE", 128)
    plan = Plan(model_paths=(models[kind],), always_outline=False, geojson=True)
    original, calls, most = pkgutil.resolve_name(f"napari_histonuclei.{step}"), [], np.inf

    def counted(*given):
        if len(calls) == most:
            raise Cancelled
        calls.append(given)
        return original(*given)

    monkeypatch.setattr(f"napari_histonuclei.{step}", counted)
    assert statuses([slide], tmp_path / "unbroken", plan) == ["done"]
    needed = len(calls)
    assert needed >= 4
    calls, most = [], needed // 2
    with pytest.raises(Cancelled):
        statuses([slide], tmp_path / "out", plan, workers=Workers(1))
    most = np.inf
    assert statuses([slide], tmp_path / "out", plan) == ["done"]
    assert len(calls) == needed
    assert results(tmp_path / "out") == results(tmp_path / "unbroken")


def test_a_disk_that_fills_just_after_the_labels_does_not_bar_the_next_run(
    image_file, tmp_path, monkeypatch
):
    def full(*_):
        raise HistonucleiError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "record", full)
        assert statuses([image_file], tmp_path / "out") == ["failed"]
    assert statuses([image_file], tmp_path / "out") == ["done"]


def test_a_cluster_takes_several_images_at_once_with_the_local_result(
    cluster, models, image_file, other_tissue, tmp_path, monkeypatch
):
    write_picture(image_file.with_name("other.png"), other_tissue.image.read())
    image_file.with_name("damaged.png").write_text("no picture")
    inputs, plan = [image_file.parent], Plan(model_paths=tuple(models.values()), geojson=True)
    assert statuses(inputs, tmp_path / "local", plan) == ["done", "failed", "done"]
    both, outline = threading.Barrier(2, timeout=120), one_image.ImageJob._outline

    def together(*given):
        both.wait()
        return outline(*given)

    monkeypatch.setattr(one_image.ImageJob, "_outline", together)
    with start_workers(scheduler=cluster[0]) as workers:
        assert statuses(inputs, tmp_path / "out", plan, workers=workers) == [
            "done",
            "failed",
            "done",
        ]
    assert results(tmp_path / "out") == results(tmp_path / "local")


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


def test_tiles_of_another_network_are_not_resumed(slide, tmp_path, monkeypatch):
    def stop(share):
        if share > 0.3:
            raise Cancelled

    (other := tmp_path / "other.onnx").write_text("another release's network")
    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr("napari_histonuclei.jobs.plan.MODEL_PATH", other)
        statuses([slide], tmp_path / "out", workers=Workers(1), progress=stop)
    tiles = list((tmp_path / "out").rglob("*.npz"))
    assert tiles
    for tile in tiles:
        tile.write_text("it would fail the slide if it were read")
    assert statuses([slide], tmp_path / "out") == ["done"]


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


def test_a_correction_leaves_the_summarys_other_rows(image_file, tmp_path):
    image_file.with_name("damaged.png").write_text("no picture")
    write_picture(image_file.parent / "more/a.png", np.zeros((9, 9), np.uint8))
    statuses([image_file.parent], out := tmp_path / "out")
    before = pd.read_csv(out / "summary.csv")
    assert before["status"].tolist() == ["done", "failed", "passed over"]
    statuses([image_file], out, as_corrected=True)
    assert pd.read_csv(out / "summary.csv").equals(before)


def test_a_cluster_with_no_worker_left_says_so_and_can_be_left(
    cluster, image_file, tmp_path, caplog
):
    def leave_once_told(share):
        if "no worker left" in caplog.text:
            raise Cancelled

    address, processes = cluster
    with start_workers(scheduler=address) as workers, pytest.raises(Cancelled):
        for process in processes:
            process.kill()
        statuses([image_file], tmp_path / "out", workers=workers, progress=leave_once_told)
    assert pd.read_csv(tmp_path / "out/summary.csv")["status"].tolist() == ["not done"]


def test_corrections_saved_during_a_run_are_kept(image_file, tmp_path):
    out = tmp_path / "out"
    path = project_path(out, correct(image_file, out, Plan(), lambda project: project))
    later = hn.open_project(path)
    Work(later.state).classify([30], "mine")

    def save(share):
        if 0 < share <= 0.5:
            save_project(path, later)

    assert statuses([image_file], out, progress=save) == ["failed"]
    assert statuses([image_file], out) == ["done"]
    assert pd.read_csv(out / "biopsy.nuclei.csv").dropna()["label"].tolist() == [30]


def test_a_corrected_slide_that_stops_in_its_table_is_not_outlined_again(
    slide, tmp_path, monkeypatch
):
    def stop(share):
        if share > 0.6:
            raise Cancelled

    out, plan = tmp_path / "out", Plan(hn.Settings(sensitivity=0.4))
    outcome = correct(slide, out, Plan(), lambda project: project)
    with pytest.raises(Cancelled):
        statuses([slide], out, plan, progress=stop)
    monkeypatch.setattr(one_image, "_outline", lambda *_: pytest.fail("outlined again"))
    assert statuses([slide], out, plan) + statuses([slide], out, plan) == ["done", "skipped"]
    assert hn.open_project(project_path(out, outcome)).settings == plan.settings
