import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import maximum_filter, minimum_filter

from napari_histonuclei.classification.pixels import nucleus_maps
from napari_histonuclei.core.nuclei import USUAL_CONFIDENCE
from napari_histonuclei.segmentation.pieces import Pieces, Seams
from napari_histonuclei.segmentation.votes import Election, decode
from tests.helpers import discs

SHAPE = (40, 40)


def maps_of(truth, voted_for, sureness=6):
    """Ideal maps, but for the (row, column) that each pixel votes for."""
    interior = (truth > 0) & (maximum_filter(truth, 3) == minimum_filter(truth, 3))
    logits = np.where([truth > 0, interior], sureness, -6)
    offsets = (np.moveaxis(voted_for, -1, 0) - np.indices(SHAPE)) * (truth > 0)
    return np.concatenate([logits, offsets]).astype(np.float32)


def test_votes_part_two_touching_nuclei():
    truth = discs(SHAPE, (20, 14, 6), (20, 25, 6))
    centres = np.array([(0, 0), (20, 14), (20, 25)])[truth]
    assert np.array_equal(decode(maps_of(truth, centres), SHAPE)[0], truth)


def test_the_pixel_classifier_sees_each_nucleus_under_its_size():
    centres = np.array([(0, 0), (10, 10), (28, 28)])
    truth = discs(SHAPE, (10, 10, 2.1), (28, 28, 6))  # 16 and 48 pixels of the image across
    maps = nucleus_maps.discs(maps_of(truth, centres[truth], 12), 4)
    places = 4 * np.array([(10, 10), (28, 28), (28, 23), (28, 18)]) + 1.5
    seen = dict(zip(nucleus_maps.DISCS, maps.at(places).T, strict=True))
    assert seen["a nucleus over 12 px, within 14 px"] == pytest.approx([1, 1, 0, 0], abs=0.2)
    assert seen["a nucleus over 24 px, within 28 px"] == pytest.approx([0, 1, 1, 0], abs=0.2)


def test_the_pixel_classifier_sees_no_nuclei_in_glass():
    glass = np.zeros(SHAPE, int)
    assert nucleus_maps.discs(maps_of(glass, np.zeros((*SHAPE, 2))), 4).values.max() == 0


def test_a_nucleus_with_two_peaks_and_no_seam_is_one():
    truth = discs(SHAPE, (20, 20, 8))
    on_the_left = np.indices(SHAPE)[1, ..., None] < 20
    maps = maps_of(truth, np.where(on_the_left, (20, 18), (20, 22)))
    assert np.count_nonzero(Election.hold(maps).pieces.areas[1:]) == 2
    labels, confidence = decode(maps, SHAPE)
    assert np.array_equal(labels, truth * labels.max())
    assert confidence[labels.max()] > USUAL_CONFIDENCE


def test_faint_nuclei_and_those_whose_votes_miss_their_middle_are_less_sure():
    truth = discs(SHAPE, (20, 20, 6))

    def confidence(centre, sureness):
        return decode(maps_of(truth, np.full((*SHAPE, 2), centre), sureness), SHAPE)[1][1]

    assert confidence((20, 20), 6) > 0.9
    assert confidence((20, 24), 6) < confidence((20, 20), 6) > confidence((20, 20), 0)


@given(arrays(np.int32, (6, 7), elements=st.integers(0, 5)), st.integers(0, 99))
def test_seams_are_the_pairs_that_touch_and_joining_loses_no_pixel(owners, seed):
    maps = np.random.default_rng(seed).normal(2, 2, (4, 6, 7)).astype(np.float32)
    pieces = Pieces.of(owners, maps, np.zeros((6, 7, 2)), 6)
    seams = Seams.of(pieces, owners, maps)
    beside = [
        (a, b)
        for lines in (owners, owners.T)
        for a, b in zip(lines[:-1].flat, lines[1:].flat, strict=True)
    ]
    touching = {frozenset(pair) for pair in beside if 0 not in pair and pair[0] != pair[1]}
    assert set(map(frozenset, zip(seams.larger, seams.smaller, strict=True))) == touching
    wholes = seams.wholes(6)
    assert np.array_equal(wholes[wholes], wholes)
    assert np.array_equal(
        pieces.joined(wholes).areas[1:], np.bincount(wholes[owners].flat, minlength=6)[1:]
    )
