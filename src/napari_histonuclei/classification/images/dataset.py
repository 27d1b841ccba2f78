"""Labelled images, from a table or a folder per class, and the patients that they come from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.inputs import images_in, subfolders
from napari_histonuclei.files.label_tables import read_label_table

KNOWN_NAMES = (
    r"SOB_[BM]_[A-Z]+-\d+-(\d+)",  # BreakHis; the letters that follow mark slides of one person
    r"(TCGA-[A-Z0-9]{2}-[A-Z0-9]{4})",
)


@dataclass(frozen=True)
class Case:
    """One labelled image, as a file or already open."""

    source: Path | Image
    class_name: str
    patient: str | None = None

    @property
    def title(self) -> str:
        return self.source.title if isinstance(self.source, Image) else str(self.source)

    def open(self, pixel_size: float | None = None) -> Image:
        image = self.source if isinstance(self.source, Image) else open_image(self.source)
        return image.with_pixel_size(pixel_size)


def read_cases(path: Path) -> list[Case]:
    """From a CSV file, a folder per class, or a folder that holds one such table."""
    tables = sorted(path.glob("*.[cC][sS][vV]")) if path.is_dir() else [path]
    if len(tables) == 1 and (tables[0] == path or tables[0].name.lower() == "images.csv"):
        return _cases_in_table(tables[0])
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
    folder = within_class.parts[0] if len(within_class.parts) > 1 else None
    return patient_in_name(within_class.name) or folder


def _cases_in_table(path: Path) -> list[Case]:
    cases = []
    for line, row in read_label_table(path, ("image", "class"), ("patient",)):
        for column in ("image", "class"):
            if not row[column]:
                raise HistonucleiError(f"{path}: line {line} has no {column}.")
        image = _locate(path.parent, row["image"])
        if image is None:
            raise HistonucleiError(f"{path}: line {line} names {row['image']}, which is missing.")
        cases.append(Case(image, row["class"], _patient_cell(row.get("patient", ""))))
    return cases


def _patient_cell(text: str) -> str | None:
    """What spreadsheets and R write for a missing value is no patient, and 12.0 is patient 12."""
    is_missing = re.fullmatch(r"|-|\?|n/?a|nan|null|none|unknown|#.*[!?a]", text, re.IGNORECASE)
    return None if is_missing else re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def _locate(folder: Path, written: str) -> Path | None:
    """The file as written, or, for a path from another computer, the longest ending that exists."""
    parts = PureWindowsPath(written).parts
    endings = [Path(written), *(Path(*parts[start:]) for start in range(len(parts)))]
    # macOS and other systems spell accents in file names differently.
    paths = (folder / normalize(form, str(ending)) for ending in endings for form in ("NFC", "NFD"))
    return next((path for path in paths if path.exists()), None)


def tidy_cases(
    cases: Sequence[Case], patient_pattern: str | None = None, independent: bool = False
) -> list[Case]:
    """Unify the spellings of classes, and fill in patients. Either every case has one, or none."""
    spellings: dict[str, Counter[str]] = {}
    for case in cases:
        spellings.setdefault(_key(case.class_name), Counter())[case.class_name.strip()] += 1
    if len(spellings) < 2:
        found = f"only the class '{cases[0].class_name}'" if cases else "no image"
        raise HistonucleiError(f"There is {found}. Training needs at least two classes.")
    patients = [_patient(case, patient_pattern) for case in cases]
    if independent:
        patients = [patient or case.title for patient, case in zip(patients, cases, strict=True)]
    if any(patients) and not all(patients):
        raise HistonucleiError(
            f"{cases[patients.index(None)].title} has no patient, though other images do. "
            "Give it one, or say that each such image is from another patient."
        )
    return [
        replace(
            case, class_name=spellings[_key(case.class_name)].most_common(1)[0][0], patient=patient
        )
        for case, patient in zip(cases, patients, strict=True)
    ]


def _key(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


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
        return _key(found[found.lastindex or 0])
    return _key(case.patient) if case.patient else patient_in_name(name)


def patient_in_name(name: str) -> str | None:
    matches = (re.search(pattern, name, re.IGNORECASE) for pattern in KNOWN_NAMES)
    return next((found[1].casefold() for found in matches if found), None)
