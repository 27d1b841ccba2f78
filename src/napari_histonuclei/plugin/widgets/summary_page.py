"""A session's summary, and a page of it that is narrow enough for a dock."""

import re
from collections.abc import Callable
from html import escape

import pandas as pd

from napari_histonuclei.measurement.live_table import LiveTable
from napari_histonuclei.measurement.summary import EVERYTHING, UNCLASSIFIED, summarise
from napari_histonuclei.plugin.session import Session

UNITS = {"mm2": "mm²", "um2": "µm²", "um": "µm", "mpx": "megapixels", "px2": "px²", "px": "px"}
GLASS = (
    "The area takes in glass, and any part that was not outlined. "
    "For the density in tissue, draw a region in the Segment dock."
)
PARTIAL = "Perhaps not outlined in full"


def summary_maker(session: Session, table: LiveTable) -> Callable[[], pd.DataFrame]:
    """A last column warns of counts that may be too low, if there are any."""
    make_table, image, regions = session.table_maker(table), session.image, session.regions.current

    def make() -> pd.DataFrame:
        summary = summarise(make_table(), image.shape, image.known_um, regions)
        with_nuclei = set(summary["region"][summary["nuclei"] > 0])
        if regions and (missed := session.outlining.missed(regions, with_nuclei)):
            summary.loc[summary["region"].isin([EVERYTHING, *missed]), "warning"] = PARTIAL
        return summary

    return make


def summary_page(summary: pd.DataFrame) -> str:
    """The count and density of each class in each region, then the whole image's figures."""
    warning = ""
    if "warning" in summary:
        _, *missed = summary["region"][summary.pop("warning").notna()].unique()
        advice = f"{PARTIAL}: {', '.join(missed)}. Run on the regions in the Segment dock."
        warning = f"<p><b>{escape(advice)}</b></p>"
    count, area, density = summary.columns[2:5]
    regions = dict(list(summary.groupby("region", sort=False)))
    whole = regions.pop(EVERYTHING)
    if len(regions) != 1:  # a lone region's figures would be given twice
        regions = {"All regions" if regions else "Whole image": whole} | regions
    rate = "per " + UNITS[density.rpartition("_")[2]].removesuffix("s")
    rows = []
    for region, part in regions.items():
        rows.append(_row("th", region, "nuclei", rate))
        rows += [
            _row("td", {EVERYTHING: "all", UNCLASSIFIED: "no class"}.get(name, name), *figures)
            for name, *figures in part[["class", count, density]].itertuples(index=False)
        ]
        rows.append(_row("td", _title(area), part[area].iloc[0]) + "<tr></tr>")
    rows.append(_row("th", "All nuclei"))
    rows += [_row("td", _title(name), value) for name, value in whole.iloc[0, 5:].items()]
    caveat = f"<p>{GLASS}</p>" if len(whole) == len(summary) else ""
    return f"{warning}<table cellpadding=2 width=100%>{''.join(rows)}</table>{caveat}"


def _title(column: str) -> str:
    """mean_nucleus_area_um2 is "mean nucleus area, µm²"."""
    return re.sub(f"_({'|'.join(UNITS)})$", lambda m: f", {UNITS[m[1]]}", column).replace("_", " ")


def _row(tag: str, *values: str | float) -> str:
    cells = (
        f"<{tag} align={'right' if number else 'left'}>{_text(value)}</{tag}>"
        for number, value in enumerate(values)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _text(value: str | float) -> str:
    if isinstance(value, str):
        return escape(value)
    return "" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
