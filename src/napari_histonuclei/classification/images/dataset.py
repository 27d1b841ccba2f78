"""Labelled images, from a table or a folder per class, and the patients that they come from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from napari_histonuclei.classification.patients import (
    IN_FILE,
    IN_FOLDER,
    join_patients,
    patient_in_name,
    patient_key,
)
from napari_histonuclei.classification.spelling import first_spellings, plain
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import images_in, list_files, subfolders
from napari_histonuclei.files.label_tables import read_label_table

# What spreadsheets and R write for a missing value.
MISSING = r"|n/?a|nan|null|#.*[!?a]"


@dataclass(frozen=True)
class Case:
    """One labelled image, as a file or already open."""

    source: Path | Image
    class_name: str
    patient: str | None = None

    @property
    def title(self) -> str:
        return self.source.title if isinstance(self.source, Image) else str(self.source)

    @property
    def picture(self) -> str:
        """The same for its copies in other formats, as a TIFF and a JPEG."""
        if isinstance(self.source, Image):
            return self.title
        return str(self.source.with_suffix("")).casefold().removesuffix(".ome")

    def open(self, pixel_size: float | None = None) -> Image:
        image = self.source if isinstance(self.source, Image) else open_image(self.source)
        return image.with_pixel_size(pixel_size)


def read_cases(path: Path) -> list[Case]:
    """From a CSV file, a folder per class, or a folder that holds one such table."""
    tables = list_files(path, [".csv"]) if path.is_dir() else [path]
    for table in tables:
        if table == path or table.name.lower() == "images.csv":
            return _cases_in_table(table)
    cases = [
        Case(image, folder.name, _folder_patient(image.relative_to(folder)))
        for folder in subfolders(path)
        for image in images_in(folder, deep=True)
    ]
    if not cases:
        raise HistonucleiError(f"{path}: it should hold a folder of images for each class.")
    return cases


def _folder_patient(within_class: Path) -> str | None:
    """A recognised name goes first: BreakHis's own folders are kinds of tumour, not patients."""
    folders = within_class.parts[:-1]
    said = filter(None, (patient_in_name(name, [IN_FOLDER]) for name in folders))
    in_file = patient_in_name(within_class.name, [IN_FILE])
    return patient_in_name(str(within_class)) or next(said, in_file) or next(iter(folders), None)


def _cases_in_table(path: Path) -> list[Case]:
    cases = []
    for line, row in read_label_table(path, ("image", "class"), ("patient",)):
        for column in ("image", "class"):
            if re.fullmatch(MISSING, row[column], re.IGNORECASE):
                raise HistonucleiError(
                    f"{path}: line {line} has no {column}, only '{row[column]}'."
                )
        image = _locate(path.parent, row["image"])
        if image is None:
            raise HistonucleiError(f"{path}: line {line} names {row['image']}, which is missing.")
        patient = row.get("patient", "")
        is_known = not re.fullmatch(MISSING + r"|-|\?|none|unknown", patient, re.IGNORECASE)
        cases.append(Case(image, _whole(row["class"]), _whole(patient) if is_known else None))
    return cases


def _whole(cell: str) -> str:
    """A spreadsheet's 12.0 is 12."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def _locate(folder: Path, written: str) -> Path | None:
    """The file as written, or, for a path from another computer, the longest ending that exists."""
    path = PureWindowsPath(written)
    parts = path.parts or (".",)
    is_local = not path.anchor and parts[0] != ".." and (folder / parts[0]).exists()
    endings = [Path(written), *(Path(*parts[n:]) for n in range(1 if is_local else len(parts)))]
    # macOS and other systems spell accents in file names differently.
    paths = (folder / normalize(form, str(ending)) for ending in endings for form in ("NFC", "NFD"))
    return next((path for path in paths if path.exists()), None)


def tidy_cases(
    cases: Sequence[Case], patient_pattern: str | None = None, independent: bool = False
) -> list[Case]:
    """Unify the spellings of classes, and fill in patients. Either every case has one, or none."""
    counts = Counter(case.class_name.strip() for case in cases)
    spellings = first_spellings(name for name, _ in counts.most_common())
    if len(set(spellings.values())) < 2:
        found = f"only the class '{cases[0].class_name}'" if cases else "no image"
        raise HistonucleiError(f"There is {found}. Training needs at least two classes.")
    patients = [_patient(case, patient_pattern) for case in cases]
    known = [patient for patient in patients if patient]
    joined = dict(zip(known, join_patients(known, [*map(patient_key, known)]), strict=True))
    patients = [patient and joined[patient] for patient in patients]
    if independent:
        patients = [patient or case.picture for patient, case in zip(patients, cases, strict=True)]
    if any(patients) and not all(patients):
        raise HistonucleiError(
            f"{cases[patients.index(None)].title} has no patient, though other images do. "
            "Give it one, or say that each such image is from another patient."
        )
    return [
        replace(case, class_name=spellings[case.class_name.strip()], patient=patient)
        for case, patient in zip(cases, patients, strict=True)
    ]


def _patient(case: Case, pattern: str | None) -> str | None:
    name = case.source.name
    if pattern:
        try:
            found = re.search(pattern, name)
        except re.error as error:
            raise HistonucleiError(
                f"The patient pattern is no regular expression: {error}."
            ) from error
        if not found:
            raise HistonucleiError(f"The patient pattern does not match {case.title}.")
        return plain(found[found.lastindex or 0])
    if case.patient:
        return plain(case.patient)
    return patient_in_name(case.title) or patient_in_name(name, [IN_FILE])
