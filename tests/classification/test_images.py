import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_histonuclei as hn
from napari_histonuclei.classification.images import train as training
from napari_histonuclei.classification.images.dataset import (
    Case,
    read_cases,
    tidy_cases,
)
from napari_histonuclei.classification.patients import join_patients, patient_in_name
from napari_histonuclei.classification.report import report_html
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.samples.synthetic import synthetic_cohort, synthetic_tissue

CASES = [Case(*sample) for sample in synthetic_cohort()]
CLEAN = "image,class,patient\na/1.png,benign,p1\na/2.png,benign,p2\nb/3.png,malignant,p3\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTONUCLEI_HOME", str(tmp_path_factory.mktemp("home")))
        return hn.train_images(CASES)


@pytest.fixture
def table(tmp_path):
    for name in ("a/1.png", "a/2.png", "b/3.png"):
        write_picture(tmp_path / name, np.zeros((2, 2), np.uint8))
    return tmp_path / "labels.csv"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("Étude, 2026\n\n" + CLEAN.replace("p1\n", "p1\n,,\n\n")).encode("cp1252"),
        CLEAN.replace("image,class,patient", "Image, Class ,Patient ID")
        .replace("benign,p2", "Benign ,P2")
        .encode(),
        CLEAN.replace("a/1", "C:\\Users\\me\\a\\1").replace("b/3", "b\\3").encode(),
        CLEAN.replace("patient", "Patient No.").encode(),
        CLEAN.replace("patient", "Subject").encode(),
        CLEAN.replace("patient", "Patient MRN,case").encode(),
        CLEAN.replace(
            "patient", "case,age of patient,inpatient,pT stage,subjective grade"
        ).encode(),
        CLEAN.replace("p1", 'p1,"a note,\nin two lines"').replace("p2", '"p2" ,5" wide').encode(),
    ],
    ids=range(10),
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(content, table):
    table.write_text(CLEAN)
    clean = tidy_cases(read_cases(table))
    table.write_bytes(content)
    assert tidy_cases(read_cases(table)) == clean
    assert [(case.class_name, case.patient) for case in clean] == [
        ("benign", "p1"),
        ("benign", "p2"),
        ("malignant", "p3"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("3.png", "4.png"), "line 4 names b/4.png, which is missing"),
        (CLEAN.replace("malignant", "BENIGN"), "only the class"),
        (CLEAN.replace("malignant", ""), "line 4 has no class"),
        (CLEAN.replace("malignant", "#N/A"), "line 4 has no class"),
        (CLEAN.replace("b/3.png", "b/x/a/1.png"), "names b/x/a/1.png, which is missing"),
        (CLEAN.replace("p3", ""), "3.png has no patient"),
        (CLEAN.replace("p3", "#N/A"), "3.png has no patient"),
        (CLEAN.replace("class", "kind"), "no header row"),
        (CLEAN.replace("patient", "case,Patient key"), "'patient key' and 'case' could each"),
        (CLEAN.replace("patient", "Case,PatNo"), "'patno' and 'case' could each"),
        (CLEAN.replace("patient", "Case,Pat_ID"), "'pat' and 'case' could each"),
        (CLEAN.replace("patient", "Case,Patienten-ID"), "'patienten' and 'case' could each"),
        (CLEAN.replace("patient", "Subject,Patient (anon)"), "and 'subject' could each"),
        (CLEAN.replace("p2", 'p2,"odd'), "a quote in line 3 is not closed"),
        (CLEAN.replace("p1", 'p1,"odd').replace("p3", 'p3,"fine"'), "a quote in line 2"),
        (CLEAN, "same image is under two classes"),
    ],
)
def test_a_faulty_table_says_what_is_wrong(text, cause, table):
    table.write_text(text)
    with pytest.raises(hn.HistonucleiError, match=cause):
        hn.train_images(table)


def test_patients_come_from_names_folders_or_a_pattern(tmp_path):
    assert (
        patient_in_name("SOB_B_A-14-22549AB-100-001.png")
        == patient_in_name("SOB_M_DC-14-22549CD-400-002.png")
        == "22549"
    )
    assert patient_in_name("TCGA-A7-A13E-01Z-00-DX1.svs") == "tcga-a7-a13e"
    for name in ("benign/ann/P7_1.png", "malignant/bo/x/P8_1.png"):
        write_picture(tmp_path / name, np.zeros((2, 2), np.uint8))
    assert [case.patient for case in tidy_cases(read_cases(tmp_path))] == ["ann", "bo"]
    assert [case.patient for case in tidy_cases(read_cases(tmp_path), r"P(\d+)_")] == ["7", "8"]
    write_picture(tmp_path / "benign/40X/SOB_B_A-14-22549AB-40-001.png", np.zeros((2, 2), np.uint8))
    assert tidy_cases(read_cases(tmp_path))[0].patient == "22549"


@pytest.mark.parametrize(
    ("spellings", "count"),
    [
        (["7", "007"], 1),
        (["P01", "p-1", "P 001", "p_01"], 1),
        (["TCGA-AB-0001-01Z", "tcga-ab-0001-11A"], 1),
        (["1-12", "11-2", "112", "A1", "B1", "10", "100", "राम", "रोमा"], 9),
    ],
)
def test_one_patient_typed_in_several_ways_is_one(spellings, count):
    cases = [Case(CASES[0].source, str(n), patient) for n, patient in enumerate(spellings)]
    assert len({case.patient for case in tidy_cases(cases)}) == count


def test_slides_of_one_patient_in_folders_of_tiles_are_one(tmp_path):
    for name in ("benign/TCGA-AB-0001-11A/0.png", "malignant/x/TCGA-AB-0001-01Z-00-DX1/0.png"):
        write_picture(tmp_path / name, np.zeros((2, 2), np.uint8))
    assert {case.patient for case in tidy_cases(read_cases(tmp_path))} == {"tcga-ab-0001"}


def test_a_patients_folder_is_found_under_a_days(tmp_path):
    for name in ("a/monday/Patient 7/x/0.png", "a/friday/patient_07/0.png", "b/ann/p1/0.png"):
        write_picture(tmp_path / name, np.zeros((2, 2), np.uint8))
    first, second, third = (case.patient for case in tidy_cases(read_cases(tmp_path)))
    assert (first, third) == (second, "ann")


@pytest.mark.parametrize(
    "layout",
    [
        "patient-0{}_slide{}/0",
        "batch{1}/patient-0{0}_0",
        "batch{1}/2024_patient-0{0}/0",
        "patient_2021_00{}/subject{}",
        "Patient {}-{}",
    ],
)
def test_a_numbered_patient_is_found_anywhere_in_the_path(layout, tmp_path):
    for patient, part in product(range(4), range(3)):
        name = f"{'ab'[patient % 2]}/{layout.format(patient, part)}.png"
        write_picture(tmp_path / name, np.zeros((2, 2), np.uint8))
    assert len({case.patient for case in tidy_cases(read_cases(tmp_path))}) == 4


def test_a_picture_in_two_formats_is_not_two_patients():
    cases = [
        Case(Path(name), name[0])
        for name in ("a/1.tif", "a/1.ome.tif", "a/1.jpg", "a/2.tif", "b/1.tif")
    ]
    assert len({case.patient for case in tidy_cases(cases, independent=True)}) == 3


def test_a_table_in_an_unknown_encoding_says_so(table):
    table.write_bytes(CLEAN.replace("benign", "zánět, nať").encode("cp1250"))
    with pytest.raises(hn.HistonucleiError, match=r"labels\.csv.*UTF-8"):
        read_cases(table)


def test_patients_who_share_an_image_are_one():
    copies = [Case(case.source, case.class_name, case.patient + " - Copy") for case in CASES]
    assert "over 8 patients" in hn.train_images([*copies[::2], *CASES]).report["split"]


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.integers(0, 6)), min_size=1))
def test_joined_patients_are_those_that_a_chain_of_traits_links(pairs):
    links = np.array([[a == b or x == y for b, y in pairs] for a, x in pairs])
    joined = np.array(join_patients(*zip(*pairs, strict=True)))
    assert (np.linalg.matrix_power(links, 16) == (joined[:, None] == joined)).all()


def test_a_folders_own_table_is_read_whatever_lies_beside_it(table):
    table.with_name("Images.csv").write_text(CLEAN)
    table.write_text("other,figures")
    assert [case.patient for case in read_cases(table.parent)] == ["p1", "p2", "p3"]


def test_signs_are_classes_and_paths_may_repeat_a_folder(table):
    table.write_text("image,class\nD:\\a\\study\\a\\1.png,+\n../old/b/3.png,-\n")
    assert [(case.source.name, case.class_name) for case in read_cases(table)] == [
        ("1.png", "+"),
        ("3.png", "-"),
    ]


def test_a_model_is_scored_by_patient_and_judges_new_images(trained):
    assert trained.report["split"] == "5 folds by patient, over 8 patients"
    assert trained.report["balanced_accuracy"] == 1
    assert trained.report["balanced_accuracy_interval"] == pytest.approx([0.63, 1], abs=0.01)
    for malignant in (False, True):
        result = hn.predict(trained, synthetic_tissue((400, 400), 9, malignant).image)
        assert result.class_name == ("benign", "malignant")[malignant]
        assert 0.7 < max(result.probabilities.values()) < 0.999


def test_a_larger_image_gets_a_heat_map(trained):
    halves = [
        synthetic_tissue((400, 800), 9, malignant).image.read() for malignant in (False, True)
    ]
    heat = hn.predict(
        trained, np.vstack([*halves, np.full_like(halves[0], 240)]), pixel_size=0.25
    ).heat[..., 1]
    assert (heat[0] < 0.5).all()
    assert (heat[1] > 0.5).all()
    assert np.isnan(heat[2]).all()


def test_a_model_file_is_plain_private_and_independent_of_upgrades(
    trained, tissue, tmp_path, monkeypatch
):
    trained.model.save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["model.json", "classifier.onnx", "encoder.onnx"]
        assert b"synthetic" not in archive.read("model.json")
    before = hn.predict(trained, tissue.image).probabilities
    for module in ("network.runner", "segmentation.outline", "classification.scale"):
        monkeypatch.setattr(f"napari_histonuclei.{module}.shipped_network", None)
    assert hn.predict(path, tissue.image).probabilities == before
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(hn.HistonucleiError, match="model: not readable as a model"):
        hn.open_model(path)


def test_unknown_or_too_few_patients_give_a_model_but_no_score(monkeypatch):
    anonymous = [Case(case.source, case.class_name) for case in CASES[::2]]
    assert "patients are unknown" in hn.train_images(anonymous).report["split"]
    monkeypatch.setattr(
        training, "image_features", pytest.fail
    )  # from here on they come from the cache
    assert (
        hn.train_images(anonymous, independent=True, classifier="mlp").report["balanced_accuracy"]
        == 1
    )
    few = hn.train_images([CASES[0], CASES[8], CASES[10]])
    assert "too few patients. 'benign'" in few.report["split"]
    assert few.report["balanced_accuracy"] is few.model.about.score is None


def test_classes_that_only_tell_patients_apart_score_near_chance():
    def copies(patient):
        rgb = synthetic_tissue((200, 200), patient).image.read()
        return [
            Case(hn.Image([view], "x"), f"<{patient % 2}>", str(patient))
            for crop in (rgb, rgb[4:], rgb[:, 4:])
            for view in (crop, crop[::-1])
        ]

    cases = [case for patient in range(14) for case in copies(patient)]
    report = hn.train_images(cases, pixel_size=0.25).report
    assert report["balanced_accuracy"] < 0.72
    assert "<0>" not in report_html(report)
    leaky = hn.train_images(
        [Case(c.source, c.class_name, str(n)) for n, c in enumerate(cases)], pixel_size=0.25
    )
    assert leaky.report["balanced_accuracy"] > 0.8


@pytest.mark.parametrize("classifier", ["svm", "mlp"])
def test_the_papers_recipe(classifier, tmp_path):
    trained = hn.train_images(CASES[::3], recipe="paper", classifier=classifier)
    weights = trained.report["feature_weights"]
    assert len(weights) == 32
    assert sum(weight > 0 for weight in weights.values()) <= 21
    trained.model.save(tmp_path / "m")
    assert hn.open_model(tmp_path / "m").codebook.shape == (150, 128)
    assert hn.predict(tmp_path / "m", CASES[15].source).class_name == "malignant"
