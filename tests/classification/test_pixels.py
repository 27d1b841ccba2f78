import json
import shutil
from itertools import product

import numpy as np
import pytest
from shapely import box, union_all
from shapely.geometry import mapping
from skimage.filters import gabor as reference_gabor

import napari_histonuclei as hn
from napari_histonuclei.classification.pixels import features
from napari_histonuclei.classification.pixels.filter_bank import FILTERS, gabor
from napari_histonuclei.classification.pixels.likeness import likeness
from napari_histonuclei.classification.pixels.predict import class_regions
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.jobs.train_pixels import number_alike, read_labelled_images
from napari_histonuclei.samples.synthetic import synthetic_tissue

RECIPES = ["default", "ga-pca-dt"]


@pytest.fixture(scope="module", params=RECIPES)
def trained(request, tissue, other_tissue):
    return hn.train_pixels(
        [(own.image, own.tissue * 50 - 50) for own in (tissue, other_tissue)], recipe=request.param
    )


def test_there_are_forty_filters_and_gabor_is_scikit_images():
    assert len(FILTERS) == 40
    grey = np.random.default_rng(0).uniform(0, 255, (50, 50)).astype(np.float32)
    ours, theirs = (
        gabor(grey, 45, 6, 1)[15:35, 15:35],
        np.hypot(*reference_gabor(grey, 1 / 6, np.pi / 4))[15:35, 15:35],
    )
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


def test_a_long_gabor_wave_picks_its_own_direction():
    stripes = (100 * np.sin(2 * np.pi * np.indices((200, 200))[1] / 24)).astype(np.float32)
    assert gabor(stripes, 0, 24, 1)[100, 100] == pytest.approx(50, rel=0.1)
    assert gabor(stripes, 90, 24, 1)[100, 100] < 1


def test_masks_teach_and_their_values_come_back(trained):
    report, new = trained.report, synthetic_tissue((400, 400), 8)
    assert report["split"] == "2 folds by image, over 2 images"
    assert report["accuracy"] > report["largest_class_accuracy"] + 0.25
    assert 0.4 < report["uiqi"] <= report["ssim"] + 0.01 < 1.01
    result = hn.predict(trained, new.image)
    assert (result.mask == new.tissue * 50 - 50).mean() > 0.8
    assert result.areas_px2 == {str(v): (result.mask == v).sum() for v in (0, 50, 100)}
    (region,) = result.regions(["50"])
    assert region.geometry.area == pytest.approx(result.areas_px2["50"], rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (97, 102), (100, 99)])
def test_regions_fill_the_mask_and_lean_to_no_side(shape):
    mask = np.ones(shape, np.uint8)
    mask[31:58, 23:70] = 2
    outer, *inner = (r.geometry for r in class_regions(mask, {1: "a", 2: "b"}, (), (10, 20)))
    assert union_all([outer, *inner]).equals(box(20, 10, 20 + shape[1], 10 + shape[0]))
    assert [area.centroid.coords[0] for area in inner] == [(66.5, 54.5)] * (shape[0] > 1)


def test_images_in_subfolders_teach_too(tmp_path):
    for kind, name in product(("images", "masks"), ("a.png", "later/b.png")):
        write_picture(tmp_path / kind / name, np.eye(9, dtype=np.uint8))
    assert [names for _, names in read_labelled_images(tmp_path)] == [["0", "1"]] * 2
    assert [names for _, names in read_labelled_images(tmp_path, scribbles=True)] == [["1"]] * 2


def test_tiles_agree_with_the_whole(trained, monkeypatch):
    image = synthetic_tissue((701, 903), 8).image
    whole = hn.predict(trained, image).mask
    for recipe in (features.EncoderFeatures, features.FilterFeatures):
        monkeypatch.setattr(recipe, "tile", 300)
    assert (hn.predict(trained, image).mask == whole).mean() >= 0.999


@pytest.mark.parametrize("shape", [(1, 1), (5, 70)])
def test_tiny_grey_images_are_classified(trained, shape):
    assert hn.predict(trained, np.zeros(shape, np.uint8)).mask.shape == shape


def test_the_same_seed_gives_the_same_model_and_the_comparison_is_whole(tissue):
    options = {
        "recipe": "ga-pca-dt",
        "paper_preprocessing": True,
        "families": "raw, Gaussian median",
        "components": 0,
    }
    first, second = (
        hn.train_pixels([(tissue.image, tissue.tissue)], compare=compare, **options)
        for compare in (True, False)
    )
    assert first.model.graph == second.model.graph
    assert len(first.report["search"]["fitness"]) == 6
    assert [row["classifier"] for row in first.report["comparison"]] == [
        *(
            f"{kind}, {when}"
            for when in ("after GA and PCA", "all filters")
            for kind in ("tree", "forest", "extra-trees")
        ),
        *("tree, raw alone", "tree, raw and gaussian", "tree, raw and median"),
    ]
    assert (hn.predict(first, tissue.image).mask == tissue.tissue).mean() > 0.75


def test_a_few_strokes_are_enough(tissue):
    strokes = np.zeros_like(tissue.tissue)
    strokes[40::100] = tissue.tissue[40::100] * (tissue.tissue[40::100] < 3)
    trained = hn.train_pixels([(tissue.image, strokes)], scribbles=True)
    assert "spatial blocks" in trained.report["split"]
    assert trained.report["ssim"] is None
    assert (hn.predict(trained, tissue.image).mask == tissue.tissue)[tissue.tissue < 3].mean() > 0.9


def test_annotations_teach_named_classes(image_file):
    named = [
        {"type": "Feature", "geometry": mapping(box(0, y, 99, y + 50)), "properties": {"name": n}}
        for n, y in (("top", 0), ("low", 300))
    ]
    (folder := image_file.parent.parent / "annotations").mkdir()
    (folder / "biopsy.geojson").write_text(json.dumps(named))
    about = hn.train_pixels(folder.parent).model.about
    assert (about.classes, about.class_values) == (["top", "low"], (1, 2))


def test_annotations_teach_only_what_a_person_drew(image_file):
    guess = {"classification": "guess", "metadata": {"class from": "model"}}
    drawn = [
        (box(0, 0, 100, 100), {"name": "Tumor"}),
        (box(200, 0, 210, 10), {"name": "tumor "}),
        (box(50, 0, 400, 100), {"classification": "Ignore*"}),
        (box(0, 200, 10, 210), {"name": "tumor"}),
        (box(0, 300, 10, 310), {"name": "stroma"}),
        (box(5, 5, 9, 9), {"objectType": "detection"}),
        (box(15, 15, 19, 19), guess),
    ]
    named = [{"type": "Feature", "geometry": mapping(g), "properties": p} for g, p in drawn]
    (folder := image_file.parent.parent / "annotations").mkdir()
    (folder / "biopsy.geojson").write_text(json.dumps(named))
    (example,), values = number_alike(read_labelled_images(folder.parent))
    assert values == {"Tumor": 1, "stroma": 2}
    assert np.bincount(example.labels[:, :].ravel())[1:].tolist() == [5100, 100]


def test_two_copies_of_an_image_do_not_share_a_mask(image_file):
    shutil.copy(image_file, image_file.with_suffix(".jpg"))
    write_picture(image_file.parent.parent / "masks/biopsy.png", np.eye(480, 560, dtype=np.uint8))
    with pytest.raises(hn.HistonucleiError, match=r"fits both biopsy\.jpg and biopsy\.png"):
        hn.train_pixels(image_file.parent.parent)


def test_white_in_two_depths_is_not_two_classes(tissue):
    with pytest.raises(hn.HistonucleiError, match=r"with 255, .* with 65535"):
        hn.train_pixels([(tissue.image, (tissue.tissue == 1) * white) for white in (255, 65535)])


@pytest.mark.parametrize(
    ("name", "mask", "cause"),
    [
        ("biopsy.png", np.eye(9, dtype=np.uint8), r"biopsy\.png: it is 9 × 9 pixels"),
        ("BIOPSY_mask.png", np.ones((480, 560), np.uint8), "only the class '1'"),
        (
            "other.png",
            np.eye(9, dtype=np.uint8),
            r"biopsy\.png: its file biopsy in .*masks is missing",
        ),
    ],
)
def test_faulty_masks_say_what_is_wrong(name, mask, cause, image_file):
    write_picture(image_file.parent.parent / "masks" / name, mask)
    with pytest.raises(hn.HistonucleiError, match=cause):
        hn.train_pixels(image_file.parent.parent)


def test_likeness_is_one_for_the_same_and_low_for_the_opposite():
    stripes = 1 + np.indices((30, 30))[0] // 3 % 2
    assert likeness(stripes, stripes, 2) == pytest.approx({"uiqi": 1, "ssim": 1})
    assert likeness(stripes, 3 - stripes, 2)["uiqi"] < -0.9


def test_straight_strokes_do_not_pass_for_pictures_to_liken(tissue):
    strokes = np.zeros(tissue.image.shape, np.uint8)
    for top, number in ((40, 1), (120, 1), (340, 2), (420, 2)):
        strokes[top : top + 8, 20:460] = number
    report = hn.train_pixels([(tissue.image, strokes)], scribbles=True).report
    assert report["confusion"] is not None
    assert (report["uiqi"], report["ssim"]) == (None, None)
