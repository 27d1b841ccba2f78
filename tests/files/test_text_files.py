import csv

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import napari_histonuclei as hn
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.files.masks import read_mask
from napari_histonuclei.files.tables import write_table
from tests.helpers import discs


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+x", "@a", " =b", "-1", "a;=2", 'say "hi", 5%', "µ"]
    write_table(path := tmp_path / "a.csv", pd.DataFrame({"=h": names, "n": -1.5, "gap": np.nan}))
    header, *rows = csv.reader(path.open(encoding="utf-8"))
    assert header == ["'=h", "n", "gap"]
    assert [row[0] for row in rows] == [
        "'=1+1",
        "'+x",
        "'@a",
        "' =b",
        "-1",
        "a;=2",
        'say "hi", 5%',
        "µ",
    ]
    assert rows[0][1:] == ["-1.5", ""]
    assert '"a;=2"' in path.read_text("utf-8")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(hn.HistonucleiError, match=r"a\.csv.*No space"), atomic_file(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_settings_come_back_as_they_were_saved(tmp_path):
    settings = hn.Settings.parse({"method": "stages", "stages": {"seeds": {"erosion_um": 1.25}}})
    write_settings(tmp_path / "s.json", settings)
    assert hn.read_settings(tmp_path / "s.json") == settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"stages": {"seeds": {"erossion_um": 1}}}',
            "'stages.seeds.erossion_um'. Is 'erosion_um' meant",
        ),
        ('{"sensitivity": 7}', "'sensitivity' cannot be 7"),
        ('{"sensitivity": NaN}', "'sensitivity' cannot be nan"),
        ('{"min_diameter_um": 60}', "larger than"),
        ('{"stages": {"stains": {"eosin": [0.65, 0.7, 0.29]}}}', "different colours"),
        ('{"format_version": 2}', "Upgrade"),
        ('{"method": "stages",}', "line 1"),
        ("[]", "JSON object"),
    ],
)
def test_wrong_settings_are_named(text, cause, tmp_path):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(hn.HistonucleiError, match=rf"s\.json.*{cause}"):
        hn.read_settings(tmp_path / "s.json")


@pytest.mark.parametrize("levels", [(0, 255, 255), (0, 128, 255)])
def test_a_jpeg_mask_loses_its_stray_greys(levels, tmp_path):
    mask = np.array(levels, np.uint8)[discs((200, 200), (50, 50, 30), (130, 130, 45))]
    PIL.Image.fromarray(mask).save(tmp_path / "m.jpg", quality=75)
    read = read_mask(tmp_path / "m.jpg")
    assert set(np.unique(read)) == set(levels)
    assert (read == mask).mean() > 0.998


def test_a_jpeg_mask_of_neighbouring_values_is_refused(tmp_path):
    PIL.Image.fromarray(discs((200, 200), (100, 100, 60)).astype(np.uint8) * 3).save(
        tmp_path / "m.jpg"
    )
    with pytest.raises(hn.HistonucleiError, match=r"m\.jpg.*too close"):
        read_mask(tmp_path / "m.jpg")
