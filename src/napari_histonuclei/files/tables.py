"""CSV files that a spreadsheet opens safely."""

import re
from pathlib import Path

import pandas as pd

from napari_histonuclei.files.atomic import atomic_file

FORMULA = r"^(?![+-]?\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.rename(columns=_as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map({value: _as_text(value) for value in table[name].unique()})
    with atomic_file(path) as file:
        table.to_csv(file, index=False, float_format="%.8g", errors="replace", lineterminator="\n")


def _as_text(value: object) -> object:
    return re.sub(FORMULA, "'", value) if isinstance(value, str) else value
