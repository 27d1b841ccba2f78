"""The manual's examples run, and its generated page and links are current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_histonuclei.cli.app import main
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.labels import write_labels
from napari_histonuclei.samples.synthetic import synthetic_cohort

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.fixture
def example_files(tissue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rgb, labels = tissue.image.read(), tissue.nuclei.labels
    tifffile.imwrite("biopsy.tif", rgb, resolution=(40_000, 40_000), resolutionunit="centimeter")
    for image, name, patient in synthetic_cohort()[::4]:
        write_picture(Path("training", name, patient, "a.png"), image.read())
    types = np.array(
        [0, *(1 + (name == "tumour") for name in tissue.nuclei.classes.values())], np.uint8
    )
    for folder, pixels in {
        "new-images": rgb,
        "tissue/images": rgb,
        "tissue/types": types[labels],
        "tissue/masks": tissue.tissue,
    }.items():
        write_picture(Path(folder, "a.png"), pixels)
    write_labels(Path("tissue/labels/a.tif"), labels)


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, example_files, monkeypatch, capsys):
    names = {}
    for language, text in EXAMPLES[page]:
        if language == "python":
            exec(text, names)
            continue
        for line in text.splitlines():
            monkeypatch.setattr(sys, "argv", shlex.split(line))
            with pytest.raises(SystemExit) as ended:
                main()
            assert ended.value.code == 0, line
    assert capsys.readouterr().out


def test_the_settings_page_is_current():
    maker = runpy.run_path(str(ROOT / "docs/make_settings_page.py"))
    assert maker["PAGE"].read_text("utf-8") == maker["page"]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower(), anchor
