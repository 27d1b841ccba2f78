import pkgutil

import numpy as np
import pandas as pd
import pytest

import napari_histonuclei as hn
from napari_histonuclei.classification.pixels.features import EncoderFeatures
from napari_histonuclei.core.errors import Cancelled
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.labels import read_labels
from napari_histonuclei.jobs import one_image
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.segmentation.tiles import is_glass
from tests.helpers import treat_as_slides, write_pyramid
from tests.jobs.runs import results, statuses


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
