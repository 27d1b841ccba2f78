import json
from dataclasses import replace

import numpy as np
import pytest

import napari_histonuclei as hn
from napari_histonuclei.core.palette import COLOURS
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.correction.work import State
from napari_histonuclei.jobs.export import export_nuclei
from napari_histonuclei.project.project import Project, save_project
from napari_histonuclei.samples.synthetic import synthetic_tissue


@pytest.fixture(scope="module")
def large():
    return synthetic_tissue((800, 800))


@pytest.mark.parametrize("classifier", ["mlp", "svm", "forest"])
def test_one_image_is_scored_by_blocks_and_teaches_another(classifier, large, tissue):
    trained = hn.train_nuclei([(large.image, large.nuclei)], classifier=classifier)
    assert "spatial blocks" in trained.report["split"]
    assert trained.report["macro_f1"] > 0.85
    found = hn.predict(trained, tissue.image, tissue.nuclei.labels).classes
    assert np.mean([found[label] == name for label, name in tissue.nuclei.classes.items()]) > 0.9


def test_projects_teach_only_with_the_users_own_classes(large, tissue, tmp_path):
    for number, own in enumerate((large, tissue)):
        state = State.of(own.nuclei)
        state.classes = {label: name for label, name in state.classes.items() if name != "immune"}
        state.predicted = dict.fromkeys(own.nuclei.classes, "a guess")
        save_project(tmp_path / f"{number}.histonuclei", Project(own.image, state))
    report = hn.train_nuclei(tmp_path).report
    assert (report["classes"], report["split"]) == (
        ["stromal", "tumour"],
        "2 folds by image, over 2 images",
    )


def test_a_few_labels_teach_the_same_whatever_their_names(large):
    rng = np.random.default_rng(0)
    ids = rng.choice(list(large.nuclei.classes), 12, replace=False).tolist()

    def guesses(names):  # the labels are random, so that much is left open
        few = hn.Nuclei(large.nuclei.labels, classes=dict(zip(ids, names * 4, strict=True)))
        trained = hn.train_nuclei([(large.image, few)])
        return np.array(
            [*map(names.index, hn.predict(trained, large.image, few.labels).classes.values())]
        )

    assert np.mean(guesses("abc") == guesses("zbc")) > 0.95


def test_one_class_is_not_enough_however_it_is_spelled(tissue):
    with pytest.raises(hn.HistonucleiError, match="two classes"):
        hn.train_nuclei([(tissue.image, hn.Nuclei(tissue.nuclei.labels, classes={1: "a", 2: "A"}))])


def test_one_image_under_two_names_is_never_on_both_sides(large):
    rng = np.random.default_rng(0)
    nuclei = hn.Nuclei(
        large.nuclei.labels,
        classes={label: "ab"[rng.integers(2)] for label in large.nuclei.classes},
    )
    report = hn.train_nuclei(
        [(large.image, nuclei), (replace(large.image, name="copy"), nuclei)], classifier="forest"
    ).report
    assert "spatial blocks" in report["split"]
    assert report["balanced_accuracy"] < 0.62
    assert report["samples"] <= len(nuclei.classes)


def test_a_models_classes_stay_guesses_through_geojson(tissue, tmp_path):
    state = State.of(hn.Nuclei(tissue.nuclei.labels, classes={1: "mine"}))
    state.predicted = {1: "guess", 2: "guess"}
    state.class_names = ["guess", "mine"]
    project = Project(tissue.image, state)
    export_nuclei(tmp_path / "a.geojson", project, hn.measure(tissue.image, project.nuclei))
    back = State.of(hn.read_nuclei(tmp_path / "a.geojson"))
    assert (back.classes, back.predicted) == ({1: "mine"}, {2: "guess"})
    first = json.loads((tmp_path / "a.geojson").read_text())["features"][0]["properties"]
    assert first["classification"] == {"name": "mine", "color": list(COLOURS[1])}


def test_nuclei_lend_their_pixel_size_to_a_plain_array(tissue):
    rgb = tissue.image.read()
    nuclei = replace(tissue.nuclei, pixel_size=PixelSize(0.5, "user"))
    trained = hn.train_nuclei([(rgb, nuclei)])
    assert (trained.model.about.scale_um, trained.model.about.scale_is_estimate) == (0.5, False)
    coarse = replace(nuclei, pixel_size=PixelSize(1.2, "user"))
    given = hn.predict(trained, rgb, coarse.labels, pixel_size=1.2).classes
    assert hn.predict(trained, rgb, coarse).classes == given != nuclei.classes
