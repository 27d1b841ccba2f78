import shutil
import subprocess
import sys
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from shapely import Polygon, box

import napari_histonuclei as hn
from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.regions import Region, Regions
from napari_histonuclei.correction.work import State
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.project.project import ImageLost, Project, save_project
from napari_histonuclei.segmentation.stages.edits import Patch, StageEdits
from tests.helpers import IDS, label_images


@pytest.fixture
def saved(image_file, tissue):
    path = image_file.parent.parent / "work.histonuclei"
    save_project(path, Project(hn.open_image(image_file, 0.3), State.of(tissue.nuclei)))
    return path


def test_the_classes_of_very_many_nuclei_come_back(tmp_path):
    project = Project(
        as_image(np.zeros((1, 1), np.uint8)), State.of(hn.Nuclei(np.ones((1, 1), int)))
    )
    project.state.predicted = {label: f"{{{label}}}" for label in range(1, 12_001)}
    save_project(tmp_path / "a.histonuclei", project)
    assert hn.open_project(tmp_path / "a.histonuclei").state == project.state


@given(
    label_images,
    st.dictionaries(IDS, st.text(min_size=1)),
    st.dictionaries(IDS, st.floats(0, 1)),
    st.text(),
)
def test_save_then_open_is_the_identity(tmp_path_factory, labels, classes, confidence, name):
    chunked = ChunkedLabels.of(labels)
    project = Project(
        as_image(labels.astype(np.uint8), 0.5),
        State(
            chunked,
            ChunkedLabels.of(labels[::-1]),
            dict.fromkeys(confidence, True),
            classes,
            {1: name},
            confidence,
            [name],
        ),
        hn.Settings(sensitivity=0.3),
        [Region(name, box(0, 0, 9, 9) - box(2, 2, 3, 3), excluded=True)],
        StageEdits(
            frozenset({(1.5, 2.0)}), frozenset({(3.0, 4.0)}), (Patch(np.array([[1, 2]]), True),)
        ),
        chunked,
        [name],
    )
    save_project(path := tmp_path_factory.mktemp("p") / "a.histonuclei", project)
    back = hn.open_project(path)
    for part in ("state", "settings", "scribbles", "scribble_classes"):
        assert getattr(back, part) == getattr(project, part)
    assert np.array_equal(back.image.read(), project.image.read())
    assert back.image.pixel_size == project.image.pixel_size
    assert (back.regions[0].name, back.regions[0].geometry.area, back.regions[0].excluded) == (
        name,
        80,
        True,
    )
    assert replace(back.stage_edits, patches=()) == replace(project.stage_edits, patches=())
    assert back.stage_edits.patches[0].pixels.tolist() == [[1, 2]]


def test_the_parts_are_plain(saved, tissue):
    labels = zarr.open_array(zarr.storage.ZipStore(saved), path="labels.zarr", mode="r")
    assert np.array_equal(labels[:], tissue.nuclei.labels)


def test_a_project_moves_with_its_image(saved, tmp_path_factory):
    moved = shutil.move(saved.parent, tmp_path_factory.mktemp("elsewhere") / "study")
    assert hn.open_project(moved / saved.name).image.known_um == 0.3


def test_a_moved_or_changed_image_is_noticed_and_can_be_pointed_to(saved, image_file, tissue):
    moved = image_file.rename(image_file.with_name("renamed.png"))
    with pytest.raises(ImageLost, match=r"biopsy\.png is no longer there"):
        hn.open_project(saved)
    write_picture(image_file, tissue.image.read()[::-1])
    with pytest.raises(ImageLost, match="has changed"):
        hn.open_project(saved)
    with pytest.raises(ImageLost, match="560 × 480"):
        hn.open_project(saved, as_image(np.zeros((3, 3))))
    assert hn.open_project(saved, hn.open_image(moved)).nuclei.classes == tissue.nuclei.classes


def test_a_damaged_project_is_refused_or_whole(saved, tissue):
    whole, rng, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=60):
        saved.write_bytes(
            whole[:place]
            + (bytes([whole[place] ^ 0x55]) + whole[place + 1 :] if place % 3 else b"")
        )
        try:
            assert np.array_equal(hn.open_project(saved).nuclei.labels, tissue.nuclei.labels)
        except hn.HistonucleiError as error:
            refused += "work.histonuclei" in str(error)
    assert refused > 40


def test_damage_to_the_list_of_parts_never_drops_a_chunk(image_file, tissue):
    path, labels = image_file.with_name("work.histonuclei"), ChunkedLabels.of(tissue.nuclei.labels)
    project = Project(hn.open_image(image_file), State.of(tissue.nuclei), scribbles=labels)
    save_project(path, project)
    whole = path.read_bytes()
    in_a_name = whole.rindex(b"labels.zarr/c.0.0")
    in_a_comment_length = whole.rindex(b"scribbles.zarr/zarr.json") - 13
    for place in (in_a_name, in_a_comment_length):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        with pytest.raises(hn.HistonucleiError, match=r"work\.histonuclei"):
            hn.open_project(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.histonuclei", "w") as archive:
        archive.writestr("project.json", '{"format_version": 99}')
    with pytest.raises(hn.HistonucleiError, match="Upgrade"):
        hn.open_project(path)


def test_being_killed_while_saving_never_loses_the_last_save(saved, tissue):
    script = (
        "import sys, napari_histonuclei as hn\n"
        "from napari_histonuclei.project.project import save_project\n"
        "project = hn.open_project(sys.argv[1]); print(flush=True)\n"
        "while True: save_project(sys.argv[1], project)"
    )
    for pause in (0.03, 0.071, 0.12):
        with subprocess.Popen(
            [sys.executable, "-c", script, saved], stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()
            time.sleep(pause)
            child.kill()
        assert np.array_equal(hn.open_project(saved).nuclei.labels, tissue.nuclei.labels)


@pytest.mark.parametrize("excluded", [(-9, -9, -5, -5), (-9, 0, 0, 50), (5, 5, 50, 50)])
def test_gaps_come_back_wherever_an_exclusion_lay(excluded, tissue, tmp_path):
    regions = Regions([Region("fold", box(*excluded), True)], tissue.image.shape)
    gaps = regions.gaps_after(regions.with_exclusions(Polygon()))
    save_project(
        path := tmp_path / "a.histonuclei",
        Project(tissue.image, State.of(tissue.nuclei), gaps=gaps),
    )
    reopened = hn.open_project(path).gaps
    assert reopened.area == (45**2 if excluded[0] > 0 else 0)
    assert not regions.meets(reopened)
    assert Regions([], tissue.image.shape).meets(reopened) == (excluded[0] > 0)
