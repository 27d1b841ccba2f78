import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shapely import box
from shapely.geometry import mapping

import napari_histonuclei as hn
from napari_histonuclei.core.errors import Cancelled
from napari_histonuclei.core.regions import Region
from napari_histonuclei.correction import tools
from napari_histonuclei.correction.work import Work
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import read_labels, write_labels
from napari_histonuclei.jobs import one_image
from napari_histonuclei.jobs.batch import run_batch
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.review import open_result, project_path
from napari_histonuclei.project.project import save_project
from tests.jobs.runs import statuses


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


def test_a_correction_leaves_the_summarys_other_rows(image_file, tmp_path):
    image_file.with_name("damaged.png").write_text("no picture")
    write_picture(image_file.parent / "more/a.png", np.zeros((9, 9), np.uint8))
    statuses([image_file.parent], out := tmp_path / "out")
    before = pd.read_csv(out / "summary.csv")
    assert before["status"].tolist() == ["done", "failed", "passed over"]
    statuses([image_file], out, as_corrected=True)
    assert pd.read_csv(out / "summary.csv").equals(before)


def test_a_class_that_the_user_gave_elsewhere_counts_zero(image_file, tmp_path):
    images = [image_file, *(shutil.copy(image_file, tmp_path / f"{n}.png") for n in "bc")]
    outcomes = list(run_batch(images, out := tmp_path / "out", Plan()))
    for outcome, name in zip(outcomes, ("tumour", "immune"), strict=False):
        project, _ = open_result(out, outcome, Plan())
        project.state.classes[1] = name
        save_project(project_path(out, outcome), project)
    statuses(images, out, as_corrected=True)
    counts = pd.read_csv(out / "summary.csv", index_col="name")["nuclei_tumour"]
    assert counts.fillna(-1).to_dict() == {"biopsy": 1, "b": 0, "c": -1}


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
