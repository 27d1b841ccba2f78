import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label, regionprops

from napari_histonuclei import HistonucleiError
from napari_histonuclei.core.chunked import SIDE, ChunkedLabels, boxes_of
from napari_histonuclei.core.labels import (
    as_labels,
    find_extents,
    find_runs,
    largest_pieces,
    paint_runs,
    relabel,
)
from napari_histonuclei.core.window import Window
from tests.helpers import label_images


@given(label_images)
def test_runs_paint_back_to_the_labels(labels):
    assert np.array_equal(paint_runs(find_runs(labels), labels.shape), labels)


@given(label_images)
def test_only_the_largest_piece_of_each_id_is_kept(labels):
    kept, pieces = paint_runs(largest_pieces(find_runs(labels)), labels.shape), label(labels)
    for own in (labels == n for n in np.unique(labels[labels > 0])):
        (piece,) = np.unique(pieces[own & (kept == labels)])
        assert np.array_equal(own & (kept > 0), pieces == piece)
        assert (pieces == piece).sum() == np.bincount(pieces[own]).max()


@given(label_images)
def test_extents_agree_with_scikit_image(labels):
    extents = find_extents(labels)
    regions = regionprops(relabel(labels, extents.ids, np.arange(1, len(extents.ids) + 1)))
    assert extents.ids.tolist() == sorted(set(labels.ravel().tolist()) - {0})
    assert extents.areas.tolist() == [region.area for region in regions]
    assert extents.boxes.tolist() == [list(region.bbox) for region in regions]
    assert np.allclose(extents.centroids.ravel(), np.ravel([region.centroid for region in regions]))


@given(label_images, st.integers(SIDE - 14, SIDE), st.integers(1, 4))
def test_chunked_labels_behave_as_an_array_across_chunk_edges(patch, start, step):
    dense, chunked = (
        np.zeros((SIDE + 20, SIDE + 30), np.uint32),
        ChunkedLabels((SIDE + 20, SIDE + 30)),
    )
    where = Window.whole(patch.shape).moved((start, start)).slices
    dense[where] = chunked[where] = patch
    assert np.array_equal(chunked[3::step, 500::step], dense[3::step, 500::step])
    for ours, theirs in zip(chunked.extents(), find_extents(dense), strict=True):
        assert np.allclose(ours, theirs)
    for ours, theirs in zip(boxes_of(chunked), boxes_of(dense), strict=True):
        assert np.array_equal(ours, theirs)
    before = chunked.copy()
    chunked[where] = np.zeros_like(patch)
    assert not chunked.chunks
    assert np.array_equal(before, dense)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(100, 1500))
def test_tiles_cover_each_pixel_once(height, width, side):
    tiles = Window(0, 0, height, width).tiles(side)
    assert sum(tile.area for tile in tiles) == height * width
    assert Window.enclosing(tiles) == (0, 0, height, width)
    assert max(max(tile.shape) for tile in tiles) <= side


@pytest.mark.parametrize("values", [[[-1, 0]], [[0.5, 1]], [[np.nan, 1]], [[2**32, 1]], [1, 2]])
def test_what_is_not_a_plane_of_ids_is_refused(values):
    with pytest.raises(HistonucleiError, match="labels must"):
        as_labels(np.array(values))
