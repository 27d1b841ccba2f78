"""CSV files that a spreadsheet opens safely."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_histonuclei.files.atomic import atomic_file

ROWS = 2000  # that are held as text at once
FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])")


def write_table(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """Write a table, or parts of one in turn. Text that would run as a formula gets an apostrophe.

    One format string for each row is five times as quick as pandas's own writer.
    """
    with atomic_file(path) as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            if number == 0:
                file.write((",".join(map(_cell, part.columns)) + "\n").encode(errors="replace"))
            for start in range(0, len(part), ROWS):
                file.write(_lines(part[start : start + ROWS]).encode(errors="replace"))


def _lines(table: pd.DataFrame) -> str:
    formats, columns = zip(*(_column(values) for _, values in table.items()), strict=True)
    template = ",".join(formats) + "\n"
    return "".join([template % row for row in zip(*columns, strict=True)])


def _column(values: pd.Series) -> tuple[str, list[object]]:
    if values.dtype.kind in "iuf" and not values.hasnans:
        return "%.8g" if values.dtype.kind == "f" else "%d", values.tolist()
    cells = {value: _cell(value) for value in values.dropna().unique()}
    return "%s", [cells.get(value, "") for value in values.tolist()]


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return f"{value:.8g}" if isinstance(value, float) else str(value)
    text = FORMULA.sub("'", value)
    # Semicolons and tabs are quoted too: some spreadsheets split on them, freeing what follows.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
