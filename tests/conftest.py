import os
from pathlib import Path

import pytest
from hypothesis import settings

from napari_histonuclei.samples.synthetic import synthetic_tissue

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's autosaves or cache, or another test's."""
    monkeypatch.setenv("HISTONUCLEI_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("HISTONUCLEI_DATA"):
        pytest.skip("HISTONUCLEI_DATA does not name the public data; see docs/benchmarks.md")
    return Path(os.environ["HISTONUCLEI_DATA"])


@pytest.fixture(scope="session")
def tissue():
    return synthetic_tissue((480, 560), seed=3)


@pytest.fixture(scope="session")
def other_tissue():
    return synthetic_tissue((480, 560), seed=4)


@pytest.fixture
def image_file(tissue, tmp_path):
    from napari_histonuclei.files.images import write_picture

    write_picture(path := tmp_path / "images" / "biopsy.png", tissue.image.read())
    return path
