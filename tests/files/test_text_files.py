import csv

import numpy as np
import pandas as pd
import pytest

import napari_histonuclei as hn
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.files.tables import write_table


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
        ('{"stages": {"stains": {"eosin": [1, 2]}}}', "eosin' needs three numbers, not 2"),
        ('{"sensitivity": NaN}', "'sensitivity' cannot be nan"),
        ('{"min_diameter_um": 60}', "larger than"),
        ('{"stages": {"stains": {"eosin": [0.65, 0.7, 0.29]}}}', "different colours"),
        ('{"format_version": 2}', "Upgrade"),
        ('{"format_version": "1"}', 'a number such as 1, not "1"'),
        ('{"method": "stages",}', "line 1"),
        ("[]", "JSON object"),
    ],
)
def test_wrong_settings_are_named(text, cause, tmp_path):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(hn.HistonucleiError, match=rf"s\.json.*{cause}"):
        hn.read_settings(tmp_path / "s.json")
