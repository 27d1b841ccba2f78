"""Tells which images come from one person. In doubt it joins, since splitting flatters a score."""

import re
from collections.abc import Hashable, Sequence
from pathlib import PureWindowsPath
from unicodedata import normalize

KNOWN_NAMES = (
    r"SOB_[BM]_[A-Z]+[-_]\d+-(\d+)",  # BreakHis; the letters that follow mark slides of one person
    r"(TCGA-[A-Z0-9]{2}-[A-Z0-9]{4})",
)
NUMBERED = r"(?<![a-z])((?:patient|subject)[\W_]*\d+)"
# A folder's further numbers are the patient's, as in patient-2021-07.
IN_FOLDER = r"(?<![a-z])((?:patient|subject)[\W_]*\d+(?:[-_.]\d+)*)"
# A file's further numbers count its pictures, and its "subject" may be what is pictured.
IN_FILE = r"(?<![a-z])(patient[\W_]*\d+)"


def patient_in_name(path: str, patterns: Sequence[str] = KNOWN_NAMES) -> str | None:
    """From a public set's way of naming, in the file's name or else in its nearest folder's."""
    matches = (
        re.search(pattern, part, re.IGNORECASE)
        for part in PureWindowsPath(path).parts[::-1]
        for pattern in patterns
    )
    return next((found[1].casefold() for found in matches if found), None)


def patient_key(patient: str) -> tuple[str | int, ...]:
    """The same for `P01`, `p-1` and `P 001`."""
    text = normalize("NFKC", patient_in_name(patient) or patient).casefold()
    words = re.findall(r"\d+|[^\d\s_.,:/#-]+", text) or [text]
    return tuple(int(word) if word.isdecimal() else word for word in words)


def join_patients(patients: Sequence[str], traits: Sequence[Hashable]) -> list[str]:
    """Give one name to all the patients that are linked by a shared trait, such as an image."""
    same_as = {patient: patient for patient in patients}

    def name_of(patient: str) -> str:
        while same_as[patient] != patient:
            patient = same_as[patient]
        return patient

    owners: dict[Hashable, str] = {}
    for patient, trait in zip(patients, traits, strict=True):
        same_as[name_of(patient)] = name_of(owners.setdefault(trait, patient))
    return [name_of(patient) for patient in patients]
