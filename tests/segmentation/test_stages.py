import numpy as np
import pytest
from scipy.linalg import eigh

import napari_histonuclei as hn
from napari_histonuclei.core.window import Window
from napari_histonuclei.jobs.fit_stages import LabelledRegion, fit_stages
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.stages import seeds as seed_stage
from napari_histonuclei.segmentation.stages.boundaries import BoundarySettings, trace_boundaries
from napari_histonuclei.segmentation.stages.contours import RAYS, STEPS, best_contours
from napari_histonuclei.segmentation.stages.corf import corf, thin_edges
from napari_histonuclei.segmentation.stages.edits import Patch, StageEdits
from napari_histonuclei.segmentation.stages.normalised_cut import Graph, cut_recursively
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.regions import RegionSettings, cut_regions
from napari_histonuclei.segmentation.stages.settings import StageSettings
from tests.helpers import discs, iou

UM = 0.375
PAIR = discs((60, 80), (30, 28, 12), (30, 50, 12)) > 0
SEEDS = np.array([[30.0, 28], [30, 50]])


def dark(mask):
    return seed_stage.blur(np.where(mask, 0.8, 0.1).astype(np.float32), 0.7)


def cut(mask, seeds, pinned=False, **settings):
    return cut_regions(
        dark(mask), mask, seeds, np.full(len(seeds), pinned), RegionSettings(**settings), UM
    )


@pytest.fixture
def run(tissue):
    calibration = Calibration(tissue.image, 0.25)
    window = Window.whole(tissue.image.shape).aligned(calibration.grid.step)
    return StageRun(calibration, calibration.grid.read(tissue.image, window), window)


def test_the_stretch_is_equation_1():
    grey = np.array([[0.1, 0.15, 0.275, 0.4, 0.8]])
    stretched = seed_stage.stretch(np.rint(grey * 255).astype(np.uint8), 0.15, 0.4)
    assert stretched[0] == pytest.approx([0, 0, 0.2, 0.4, 0.8], abs=0.003)


def test_the_hessian_of_log_answers_a_blob_and_not_a_step():
    blob = seed_stage.hessian_of_log(dark(discs((60, 60), (30, 30, 6)) > 0), 4)
    assert np.unravel_index(blob.argmax(), blob.shape) == (30, 30)
    assert seed_stage.hessian_of_log(dark(np.indices((60, 60))[1] > 30), 4).max() == 0


@pytest.mark.parametrize(("radius", "count"), [(4, 2), (15, 1)])
def test_a_patch_wider_than_the_largest_radius_gets_several_seeds(radius, count):
    settings = seed_stage.SeedSettings(largest_radius_um=radius, erosion_um=0.3, spacing_um=3)
    maps = seed_stage.seed_maps(
        np.dstack([np.where(PAIR, 60, 230).astype(np.uint8)] * 3), settings, UM
    )
    points = seed_stage.find_seeds(maps, seed_stage.otsu_thresholds(maps), settings, UM).points
    assert len(points) == count
    assert np.abs(points[:, None] - SEEDS).sum(2).min(1).max() <= 2


def test_two_of_three_masks_decide():
    first, second, third = (np.zeros((40, 90), np.float32) for _ in range(3))
    first[:, :40] = second[:, 20:60] = third[:, 50:] = 1
    settings = seed_stage.SeedSettings(grey_factor=1, dog_factor=1, hlog_factor=1)
    mask = seed_stage.find_seeds(
        seed_stage.SeedMaps(first, second, third), [0.5] * 3, settings, UM
    ).mask
    assert np.flatnonzero(mask[20]).tolist() == [*range(20, 40), *range(50, 60)]


def test_the_cut_parts_two_touching_discs_at_their_neck():
    regions = cut(PAIR, SEEDS + [[0, -8], [0, -6]])  # halfway between these seeds is not the neck
    assert np.unique(regions[:, :38]).tolist() == [0, regions[30, 28]]
    assert np.unique(regions[:, 41:]).tolist() == [0, regions[30, 50]]
    assert regions[30, 28] != regions[30, 50]


def test_a_costly_cut_is_not_made_unless_the_user_asks():
    disc, seeds = discs((40, 40), (20, 20, 7)) > 0, np.array([[20.0, 16], [20, 24]])
    assert cut(disc, seeds).max() == 1
    assert cut(disc, seeds, pinned=True).max() == 2


def test_the_cut_is_that_of_the_exact_eigenvector():
    weights = np.random.default_rng(0).uniform(0.5, 1, 19)
    weights[6] = 0.05
    nodes = np.arange(20)
    seeds = np.isin(nodes, [0, 19]).astype(int)
    graph = Graph(
        nodes[:-1], nodes[1:], weights, np.column_stack([nodes, nodes]) * 1.0, seeds, seeds * 0
    )
    links = np.diag(weights, 1) + np.diag(weights, -1)
    exact = eigh(np.diag(links.sum(1)) - links, np.diag(links.sum(1)))[1][:, 1]
    parts = cut_recursively(graph, 1)
    assert np.array_equal(parts == parts[0], np.sign(exact) == np.sign(exact[0]))


@pytest.mark.parametrize(("link", "kept"), [(3, True), (1, False)])
def test_a_seedless_piece_is_linked_only_within_reach(link, kept):
    mask = discs((40, 40), (20, 15, 3), (20, 24, 2)) > 0
    assert cut(mask, np.array([[20.0, 15]]), link_um=link)[20, 24] == kept


def test_corf_answers_an_edge_and_not_noise():
    step = (np.indices((60, 60))[1] < 30).astype(np.float32) * 0.5
    noise = np.random.default_rng(0).normal(0, 0.05, step.shape).astype(np.float32)
    edges = corf(step + noise, 1.5, 5)
    assert edges.strength[10:50, 29:31].max(1).min() > 2.5 * edges.strength[:, :20].max()
    assert np.median(edges.direction[10:50, 29]) == 0
    ridge = thin_edges(edges, edges.strength.max() / 1.5)[10:50]
    assert set(np.nonzero(ridge)[1]) <= {29, 30}
    assert (ridge > 0).any(1).all()


def test_a_broken_ring_is_closed():
    merit = np.zeros((1, RAYS, STEPS), np.float32)
    merit[0, 9:, 15] = 1
    merit[0, 4, 2] = 1  # a stray edge in the gap
    assert best_contours(merit, 0.1).tolist() == [[15] * RAYS]


def test_a_nucleus_that_leaks_into_a_fibre_is_still_traced():
    disc = discs((80, 80), (40, 40, 12)) > 0
    leaking = disc.copy()
    leaking[37:44, 40:] = True
    too_small = discs((80, 80), (40, 40, 9)).astype(np.int32)
    assert (
        iou(
            trace_boundaries(dark(leaking), too_small, BoundarySettings(), UM, (80, 80)).labels > 0,
            disc,
        )
        > 0.88
    )


def test_only_the_changed_stage_and_later_ones_run_again(run):
    usual, edits = StageSettings(), StageEdits()
    stains, seeds, boundaries = run.stains(usual), run.seeds(usual), run.boundaries(usual, edits)
    changed = usual.changed(regions=RegionSettings(costliest_cut=0))
    assert run.boundaries(changed, edits) is not boundaries
    assert run.stains(changed) is stains
    assert run.seeds(changed) is seeds


@pytest.mark.parametrize("stage", ["seeds", "boundaries"])
def test_what_is_remembered_never_hides_a_change_of_setting(stage, run, tissue):
    settings, edits = StageSettings(), StageEdits()
    run.boundaries(settings, edits)
    for name, value in getattr(settings, stage):
        if isinstance(value, float):
            own = getattr(settings, stage).changed(**{name: 1.1 * value})
            settings = settings.changed(**{stage: own})
            fresh = StageRun(Calibration(tissue.image, 0.25), run.rgb, run.window)
            expected = fresh.boundaries(settings, edits).labels
            assert np.array_equal(run.boundaries(settings, edits).labels, expected), name


def test_later_stages_follow_edits_of_seeds_and_regions(run, tissue):
    settings, zoom = StageSettings(), run.calibration.grid.zoom
    points, regions = run.seeds(settings).points, run.regions(settings, StageEdits())
    holders = regions[tuple(np.rint(points).astype(int).T)]
    traced = run.boundaries(settings, StageEdits()).labels
    lone = next(
        n
        for n, r in enumerate(holders)
        if n > 20 and (holders == r).sum() == 1 and traced[tuple((points[n] / zoom).astype(int))]
    )
    glass = np.argwhere(tissue.tissue[20:-20, 20:-20] == 3)[500] + 20
    edits = StageEdits().with_seeds(points, np.vstack([np.delete(points, lone, 0), glass * zoom]))
    after = run.boundaries(settings, edits)
    assert after.labels[tuple((points[lone] / zoom).astype(int))] == 0
    assert after.confidence[after.labels[tuple(glass)]] == 1

    erased = np.where(regions == holders[lone], 0, regions)
    repainted = StageEdits().with_regions(regions, erased, run.working_window)
    assert run.boundaries(settings, repainted).labels[tuple((points[lone] / zoom).astype(int))] == 0


def test_fitting_mends_poor_settings(tissue):
    poor = hn.Settings.parse({"stages": {"boundaries": {"growth_um": 0.7}}})
    window = Window(0, 0, 200, 200)
    region = LabelledRegion(tissue.image, tissue.nuclei.labels[window.slices], window)
    fit = fit_stages([region], poor, trials=30)
    assert fit.after > fit.before + 0.03
    assert region.scores(fit.settings)["aji"] == fit.after


@pytest.mark.parametrize(("before", "after"), [(48, 32), (32, 48), (32, 15)])
def test_edits_keep_their_places_under_another_pixel_size(before, after):
    factor = before / after
    square = Patch(np.argwhere(np.ones((30, 30))) + 60, True)
    edits = StageEdits(frozenset({(89.5, 29.5)}), patches=(square,), grid=Grid(before))
    moved = edits.on(Grid(after))
    assert np.array(*moved.added) + 0.5 == pytest.approx(np.array([90, 30]) * factor, abs=0.01)
    pixels = moved.patches[0].pixels
    assert (pixels.min(), len(pixels)) == (60 * factor, (30 * factor) ** 2)
