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
from napari_histonuclei.network.runner import load_network
from napari_histonuclei.segmentation.outline import Outliner

VERSION_1 = Path(__file__).with_name("version-1")
ENCODERS = {"version-1": "version-1", "version-2": "version-1", "version-3": "version-3"}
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


@pytest.mark.parametrize(
    "path",
    sorted(VERSION_1.parent.glob("version-*/*.hnmodel")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_model(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    with zipfile.ZipFile(copy := shutil.copy(path, tmp_path), "a") as archive:
        archive.write(
            path.parent.parent / ENCODERS[path.parent.name] / "encoder.onnx", "encoder.onnx"
        )
    project = hn.open_project(VERSION_1 / "work.histonuclei")
    assert answers(hn.open_model(copy), project) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("version", sorted(set(ENCODERS.values())))
def test_a_stored_network_outlines(version, thorough, tissue):
    network = load_network((VERSION_1.with_name(version) / "encoder.onnx").read_bytes())
    settings = hn.Settings(thorough=thorough)
    outliner = Outliner.prepare(tissue.image, settings, network=network)
    nuclei = outliner.assemble(map(outliner, outliner.tiles()), settings)
    assert hn.score(tissue.nuclei, nuclei)["aji"] > 0.85
