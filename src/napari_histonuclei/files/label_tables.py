"""Reads tables of labels as people save them from spreadsheets."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from napari_histonuclei.core.errors import HistonucleiError, reading

MAX_BYTES = 100_000_000
TITLE_ROWS = 30  # how far down the header may be
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
PATIENT_WORDS = ("patient", "subject", "case")  # the first that heads a column is taken
NUMBER_WORDS = r"no\.?|nr\.?|num|number|#|code|name|mrn|identifier"
PATIENT = rf"\bpa[ctz]ient|^(pat|pt|p) ?(|{NUMBER_WORDS})$"  # a name has lost its ID by now
PERHAPS_PATIENT = rf"{PATIENT}|\b(subject|donor|participant|mrn)s?\b"
TRAIT = r"\b(age|sex|gender|weight|diagnosis|outcome|status|group)\b"


def read_label_table(
    path: Path, required: Sequence[str], optional: Sequence[str]
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells. The header is the first row with the required columns."""
    with reading(path, "a table"):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise HistonucleiError("it is a workbook. Save the sheet as CSV.")
        if path.stat().st_size > MAX_BYTES:
            raise HistonucleiError(f"tables are read up to {MAX_BYTES // 10**6} MB.")
        text = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1).best()
        if text is None:
            raise HistonucleiError("its encoding is unknown. Save it as CSV in UTF-8.")
        lines = io.StringIO(str(text), newline=None).readlines()
        for separator in ",;\t|":
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for _, cells in zip(range(TITLE_ROWS), reader, strict=False):
                header = [_column_name(cell) for cell in cells]
                if set(required) <= set(header):
                    places = _places(header, (*required, *optional))
                    rows = [(n, _cells(row, places)) for n, row in _rows(reader, lines)]
                    return [
                        (n, row)
                        for n, row in rows
                        if any(row.values()) and not _repeats_header(row, required)
                    ]
        raise HistonucleiError(f"no header row has the columns {' and '.join(required)}.")


def _rows(reader: Any, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """A stray quote is let pass, unless it takes the next lines into its cell."""
    start = reader.line_num
    for row in reader:
        if reader.line_num > start + 1:
            try:
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            except csv.Error as error:
                raise HistonucleiError(f"a quote in line {start + 1} is not closed.") from error
        yield (start := reader.line_num), row


def _column_name(cell: str) -> str:
    """`Patient ID`, `patient_id` and `patients` all mean `patient`."""
    name = " ".join(cell.casefold().replace("_", " ").replace("-", " ").split())
    name = name.removesuffix("id").strip()
    return {"images": "image", "classes": "class", "patients": "patient"}.get(name, name)


def _repeats_header(row: dict[str, str], required: Sequence[str]) -> bool:
    return all(_column_name(row[name]) == name for name in required)


def _places(header: list[str], names: Sequence[str]) -> dict[str, int]:
    for name in names:
        if header.count(name) > 1:
            raise HistonucleiError(f"two of its columns are called '{name}'.")
    if "patient" not in header:
        found = _patients_title(header)
        header = ["patient" if title == found else title for title in header]
    return {name: header.index(name) for name in names if name in header}


def _patients_title(header: list[str]) -> str | None:
    patterns = (rf"{word} ?(|{NUMBER_WORDS})" for word in PATIENT_WORDS)
    found = next((title for p in patterns for title in header if re.fullmatch(p, title)), None)
    if not found or found.startswith("patient"):
        return found
    # One patient can have several cases, and a subject can be an organ.
    rival = PERHAPS_PATIENT if found.startswith("case") else PATIENT
    if rivals := [t for t in header if re.search(rival, t) and not re.search(TRAIT, t)]:
        raise HistonucleiError(
            f"its columns '{rivals[0]}' and '{found}' could each name the patients. "
            "Call the right one 'patient'."
        )
    return found


def _cells(row: list[str], places: dict[str, int]) -> dict[str, str]:
    return {name: row[place].strip() if place < len(row) else "" for name, place in places.items()}
