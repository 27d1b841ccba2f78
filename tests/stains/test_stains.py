import numpy as np
import pytest

from napari_histonuclei.core.image import as_image
from napari_histonuclei.stains.chromatin import ChromatinSettings, image_threshold, split_chromatin
from napari_histonuclei.stains.estimation import HUES, estimate_stains, fit_hue_mixture
from napari_histonuclei.stains.separation import STANDARD_STAINS, mix, optical_density, separate


def test_the_mixture_finds_two_planted_hues_across_the_wrap():
    hues = np.random.default_rng(0).vonmises(np.deg2rad([250] * 3000 + [355] * 7000), 30)
    components = fit_hue_mixture(
        np.bincount(np.rad2deg(hues % (2 * np.pi)).astype(int), minlength=360)
    )
    assert np.rad2deg(np.angle(components @ np.exp(1j * HUES))) % 360 == pytest.approx(
        [250, 355], abs=1
    )
    assert components.sum(1) == pytest.approx([3000, 7000], rel=0.02)


@pytest.mark.parametrize(
    "planted", [[[0.55, 0.76, 0.35], [0.2, 0.85, 0.49]], [[0.7, 0.66, 0.27], [0.05, 0.96, 0.27]]]
)
def test_planted_stain_vectors_are_recovered(planted):
    planted = planted / np.linalg.norm(planted, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    share = rng.beta(0.35, 0.35, (150, 150, 1))
    amounts = (np.dstack([share, 1 - share]) * rng.uniform(0.3, 1, share.shape)).astype(np.float32)
    estimate = estimate_stains(mix(amounts, planted), np.zeros(3, np.float32))
    assert not estimate.doubt
    assert np.rad2deg(np.arccos((estimate.stains * planted).sum(1))).max() < 2


@pytest.mark.parametrize(
    ("amounts", "doubt"), [((0, 0), "too little"), ((0.6, 0), "one hue"), ((0, 0.6), "one hue")]
)
def test_the_standard_vectors_stand_in_and_say_why(amounts, doubt):
    field = np.random.default_rng(0).uniform(0.5, 1, (60, 60, 1)) * amounts
    estimate = estimate_stains(mix(field.astype(np.float32)), np.zeros(3, np.float32))
    assert doubt in estimate.doubt
    assert np.array_equal(estimate.stains, STANDARD_STAINS)


def test_separating_undoes_mixing():
    amounts = np.array([[[0.5, 0.2], [0, 0.7]]], np.float32)
    assert separate(optical_density(mix(amounts))) == pytest.approx(amounts, abs=0.01)


def test_chromatin_is_split_by_the_nuclear_pixels_alone():
    grey, labels = (
        np.array([[255, 0, 60, 60, 120, 120]], np.uint8),
        np.array([[0, 0, 1, 1, 1, 1]], np.uint32),
    )
    for factor, expected in ((1, [0, 0, 1, 1, 2, 2]), (2, [0, 0, 1, 1, 1, 1])):
        threshold = image_threshold(
            as_image(grey), labels, ChromatinSettings(threshold_factor=factor)
        )
        assert split_chromatin(grey, labels, threshold).tolist() == [expected]
