import numpy as np
from skimage.segmentation import expand_labels

import napari_histonuclei as hn
from napari_histonuclei.segmentation.redrawing import redrawn


def test_unsure_outlines_are_drawn_in_to_their_nuclei(tissue):
    truth = tissue.nuclei.labels
    swollen = expand_labels(truth, 3)
    unsure = np.where(swollen > 0, 0.5, -4).astype(np.float32)
    result = redrawn(tissue.image, 0.25, swollen, unsure)
    assert hn.score(truth, swollen)["aji"] < 0.7 < 0.8 < hn.score(truth, result)["aji"]
    assert np.mean(result[truth > 0] == truth[truth > 0]) > 0.9


def test_what_is_too_long_for_a_patch_stays_as_it_is(tissue):
    labels = tissue.nuclei.labels.copy()
    labels[100:112, 50:250] = 9000
    result = redrawn(tissue.image, 0.25, labels, np.where(labels > 0, 2, -4).astype(np.float32))
    assert np.array_equal(result == 9000, labels == 9000)
