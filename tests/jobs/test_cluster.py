import json
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

from napari_histonuclei.core.errors import Cancelled
from napari_histonuclei.core.parallel import start_workers
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.jobs import one_image
from napari_histonuclei.jobs.plan import Plan
from tests.helpers import treat_as_slides
from tests.jobs.runs import results, statuses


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
