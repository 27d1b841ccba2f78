import numpy as np
import pytest

import napari_histonuclei as hn
from napari_histonuclei.classification.images.dataset import Case
from napari_histonuclei.samples.synthetic import synthetic_cohort
from tests.helpers import treat_as_slides, write_pyramid


@pytest.fixture
def slide(tissue, tmp_path, monkeypatch):
    treat_as_slides(monkeypatch)
    return write_pyramid(
        tmp_path / "slide.tif",
        np.pad(tissue.image.read(), ((0, 0), (0, 700), (0, 0)), constant_values=243),
    )


@pytest.fixture(scope="module")
def models(other_tissue, tmp_path_factory):
    """The file of a model of each kind."""
    trained = {
        "images": hn.train_images([Case(*sample) for sample in synthetic_cohort()[::4]]),
        "nuclei": hn.train_nuclei([(other_tissue.image, other_tissue.nuclei)]),
        "pixels": hn.train_pixels([(other_tissue.image, other_tissue.tissue - 1)]),
    }
    folder = tmp_path_factory.mktemp("models")
    for kind, result in trained.items():
        result.model.save(folder / kind)
    return {kind: folder / kind for kind in trained}
