"""Files of every released format still open, and their models still answer the same.

An encoder that models share is kept once, and put back into each before it is opened. That of
version 3 lacks the wide second look, for its size.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import napari_histonuclei as hn

VERSION_1 = Path(__file__).with_name("version-1")
ENCODERS = {1: "version-1", 2: "version-1", 3: "version-3", 4: "version-3"}
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text())


def test_settings():
    settings = hn.read_settings(VERSION_1 / "settings.json")
    assert (settings.method, settings.sensitivity, settings.stages.seeds.erosion_um) == (
        "stages",
        0.4,
        1.25,
    )


@pytest.mark.parametrize(("version", "step"), [(1, 48), (2, 32)])
def test_a_project(version, step):
    project = hn.open_project(VERSION_1.with_name(f"version-{version}") / "work.histonuclei")
    assert (len(project.nuclei), project.image.known_um, project.settings.sensitivity) == (
        EXPECTED["nuclei count"],
        0.25,
        0.4,
    )
    assert (project.state.classes, project.state.predicted) == ({2: "tumour"}, {3: "immune"})
    assert project.state.removed.extents().ids.tolist() == [5]
    assert [(region.name, region.excluded) for region in project.regions] == [("fold", True)]
    assert (project.scribble_classes, project.scribbles.count()) == (["a", "b", "c"], 3)
    assert project.stage_edits.added == {(10, 20)}
    assert project.stage_edits.grid.step == step
    assert version == 1 or [project.state.confidence[n] for n in range(6, 26)] == [0.75] * 20


def answers(model, project):
    result = hn.predict(model, project.image, project.nuclei.labels)
    if model.about.kind == "nuclei":
        return [
            np.mean([own == name for own in result.classes.values()])
            for name in model.about.classes
        ]
    if model.about.kind == "images":
        return list(result.probabilities.values())
    return (result.probabilities.mean((0, 1)) / 255).tolist()


def opened(path, folder):
    with zipfile.ZipFile(copy := shutil.copy(path, folder), "a") as archive:
        holder = ENCODERS[int(path.parent.name.removeprefix("version-"))]
        archive.write(VERSION_1.with_name(holder) / "encoder.onnx", "encoder.onnx")
    return hn.open_model(copy)


@pytest.mark.parametrize(
    "path",
    sorted(VERSION_1.parent.glob("version-*/*.hnmodel")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_model(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    project = hn.open_project(VERSION_1 / "work.histonuclei")
    assert answers(opened(path, tmp_path), project) == pytest.approx(expected, abs=0.01)


def test_a_model_that_holds_a_second_look_still_sees_only_the_first(tmp_path):
    network = opened(VERSION_1.with_name("version-3") / "pixels.hnmodel", tmp_path).network
    maps = network.first_maps(hn.open_project(VERSION_1 / "work.histonuclei").image.read())
    assert maps.std((1, 2)) == pytest.approx([7.1422, 5.9242, 3.0431, 2.7435], rel=0.003)


def test_an_old_model_classifies_the_nuclei_that_segment_finds(tissue, tmp_path):
    typed = hn.predict(opened(VERSION_1 / "nuclei.hnmodel", tmp_path), tissue.image)
    assert np.array_equal(typed.labels, hn.segment(tissue.image).labels)
