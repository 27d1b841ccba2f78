import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_histonuclei as hn
from napari_histonuclei.files.masks import read_mask, require_one_palette
from tests.helpers import discs

NUCLEI = discs((60, 70), (0, 10, 6), (30, 30, 8), (45, 55, 5))
WHITE = np.where(NUCLEI, 255, 0).astype(np.uint8)


def with_palette(path, indices, greys):
    picture = PIL.Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.repeat(greys, 3).tolist())
    picture.save(path)


SAME_MASK = {
    "white first.png": lambda p: with_palette(p, NUCLEI == 0, [255, 0]),
    "black first.png": lambda p: with_palette(p, NUCLEI > 0, [0, 255]),
    "inverting table.png": lambda p: with_palette(p, WHITE, range(255, -1, -1)),
    "on clear white.png": lambda p: PIL.Image.fromarray(
        np.dstack([WHITE | 255] * 3 + [WHITE])
    ).save(p),
    "black on clear.png": lambda p: PIL.Image.fromarray(np.dstack([0 * WHITE, WHITE])).save(p),
    "1 bit.tif": lambda p: tifffile.imwrite(p, NUCLEI > 0),
}
BLACK_ON_WHITE = {
    "8 bits inverted.png": lambda p: PIL.Image.fromarray(~WHITE).save(p),
    "1 bit inverted.tif": lambda p: tifffile.imwrite(p, NUCLEI == 0),
}


@pytest.mark.parametrize("name", SAME_MASK)
def test_every_way_of_storing_a_mask_marks_the_same_pixels(name, tmp_path):
    SAME_MASK[name](tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name) > 0, NUCLEI > 0)


@pytest.mark.parametrize("name", SAME_MASK | BLACK_ON_WHITE)
def test_a_mask_gives_its_nuclei_whichever_is_white(name, tmp_path):
    (SAME_MASK | BLACK_ON_WHITE)[name](tmp_path / name)
    assert np.array_equal(hn.read_nuclei(tmp_path / name, (60, 70, 3)).labels, NUCLEI)


def test_one_nucleus_that_fills_its_picture_is_not_turned_inside_out(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", labels := discs((41, 41), (20, 20, 22)))
    assert np.array_equal(hn.read_nuclei(tmp_path / "a.tif").labels, labels)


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


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_masks_whose_palettes_disagree_are_refused(suffix, tmp_path):
    black, red = [0, 0, 0], [255, 0, 0]
    paths = [tmp_path / name for name in ("a.png", f"b{suffix}", f"swapped{suffix}")]
    for path, is_swapped in zip(paths, (False, False, True), strict=True):
        picture = PIL.Image.fromarray(((NUCLEI > 0) ^ is_swapped).astype(np.uint8))
        picture.putpalette(red + black if is_swapped else black + red)
        picture.save(path)
    require_one_palette(paths[:2])
    with pytest.raises(hn.HistonucleiError, match=r"swapped.*another colour than that of a\.png"):
        require_one_palette(paths)
