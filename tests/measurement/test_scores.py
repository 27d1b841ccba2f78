import runpy

import numpy as np
import pytest
from hypothesis import given

import napari_histonuclei as hn
from napari_histonuclei.measurement.scores import MATCHED, MISSED, SPURIOUS, Comparison
from tests.helpers import label_images

TRUTH = np.array([[1, 1, 1, 1, 0, 2, 2, 0, 0, 0]], np.uint32)
FOUND = np.array([[7, 7, 7, 0, 0, 0, 0, 0, 9, 0]], np.uint32)


def test_scores_worked_out_by_hand():
    expected = {
        "dice": 6 / 10,
        "jaccard": 3 / 7,
        "f1": 0.5,
        "aji": 3 / 7,
        "pq": 0.375,
        "hausdorff_px": 1,
    }
    assert hn.score(TRUTH, FOUND) == pytest.approx(expected)
    verdicts = [MATCHED] * 3 + [0, 0, MISSED, MISSED, 0, SPURIOUS, 0]
    assert Comparison.of(TRUTH, FOUND).verdicts().tolist() == [verdicts]


@given(label_images)
def test_labels_score_perfectly_against_themselves(labels):
    scores = hn.score(labels, labels)
    assert scores.pop("hausdorff_px") == (0 if labels.any() else None)
    assert set(scores.values()) == {1}


def test_finding_nothing_scores_nothing():
    assert set(hn.score(TRUTH, FOUND * 0).values()) == {0, None}


def test_an_independent_scorer_agrees(data):
    scorer = data.parent / "tools/score_nuclei.py"
    if not scorer.exists():
        pytest.skip("there is no independent scorer beside the data")
    truth = hn.read_nuclei(data / "nuclei/consep-train/labels/train_1.png").labels
    found = hn.segment(hn.open_image(data / "nuclei/consep-train/images/train_1.jpg")).labels
    ours, theirs = hn.score(truth, found), runpy.run_path(str(scorer))["score"](truth, found)
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)
