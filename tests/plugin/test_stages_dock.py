import numpy as np
import pytest

from napari_histonuclei.segmentation.stages import pipeline


def visible(viewer):
    return {layer.name for layer in viewer.layers[1:] if layer.visible}


def test_each_stage_shows_its_layers_and_none_pile_up(window, tissue, monkeypatch):
    window.workspace.open_image(tissue.image)
    dock, layers = window.dock("Stages"), window.viewer.layers
    window.press(dock, "Preview")
    assert visible(window.viewer) == {"preprocessed"}
    assert len(dock.hues.curves) == 2
    for number in range(1, 5):
        dock.sections.setCurrentIndex(number)
        window.settle()
    assert visible(window.viewer) == {"chromatin"}
    assert layers.selection.active is layers["chromatin"]
    known, nuclei = list(layers), layers["stage nuclei"].data.copy()
    assert len(known) == 14
    assert layers["DoG"].data_to_world((0, 0)) == pytest.approx(
        layers["stage nuclei"].data_to_world((0.25, 0.25))
    )

    monkeypatch.setattr(
        pipeline, "cut_regions", lambda *_: pytest.fail("an earlier stage ran again")
    )
    dock.forms["boundaries"].editors["growth_um"].box.setValue(0.8)
    window.settle()
    assert list(layers) == known
    assert np.count_nonzero(layers["stage nuclei"].data) > 1.2 * np.count_nonzero(nuclei)


def test_edits_of_seeds_and_regions_reach_the_result(window, tissue):
    session, layers = window.workspace.open_image(tissue.image), window.viewer.layers
    seeds_dock = window.dock("Seeds")
    window.press(seeds_dock, "Preview")
    glass = np.argwhere(tissue.tissue[30:-30, 30:-30] == 3)[900] + 30
    layers["seeds"].mode = "add"
    window.click(session.base, glass)
    assert layers["stage nuclei"].data[tuple(glass)]
    window.key("Z", control=True)
    assert not layers["stage nuclei"].data[tuple(glass)]
    session.stages.redo()

    window.press(window.dock("Regions"), "Preview")
    victim = tissue.nuclei.labels == 12
    regions, place = layers["cut regions"], np.argwhere(victim).mean(0)
    regions.mode, regions.selected_label = "fill", 0
    window.click(session.base, place)
    window.press(seeds_dock, "Undo my edits")
    assert regions.data[tuple(np.rint(regions.world_to_data(place / 4)).astype(int))]
    window.key("Z", control=True)
    window.press(seeds_dock, "Run all")
    assert [layer.name for layer in layers] == ["synthetic tissue", "synthetic tissue nuclei"]
    assert layers[1].data[tuple(glass)]
    assert not layers[1].data[tuple(place.astype(int))]


def test_fit_to_my_labels_shows_both_scores(outlined):
    dock = outlined.dock("Stages")
    outlined.viewer.scene.camera.zoom *= 2.5
    dock.forms["boundaries"].editors["growth_um"].box.setValue(0.8)
    dock.fit(trials=20)
    outlined.settle()
    before, after = (float(word) for word in dock.message.text().split() if word.startswith("0."))
    assert after > before
    assert dock.forms["boundaries"].editors["growth_um"].box.value() < 0.8


def test_another_images_nuclei_are_not_offered_as_labels(outlined, other_tissue):
    dock = outlined.dock("Stages")
    assert dock.truth.currentText() == outlined.session.view.layer.name
    outlined.workspace.open_image(other_tissue.image)
    outlined.settle()
    assert dock.truth.count() == 0


def test_a_preview_from_afar_moves_in(window, tissue, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.plugin.stage_preview.LARGEST_SIDE", 64)
    window.workspace.open_image(tissue.image)
    dock, camera = window.dock("Stages"), window.viewer.scene.camera
    before = camera.zoom
    window.press(dock, "Preview")
    assert camera.zoom > 2 * before
