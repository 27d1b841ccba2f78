"""One measurement's histogram, with colouring by it and a range to filter or classify by."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget
from superqt import QRangeSlider

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.measurement.units import column_in_units
from napari_histonuclei.plugin.colouring import BY_CLASS, SHADES, shade_colours
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import choice, note, panel, row
from napari_histonuclei.plugin.widgets.plot import Plot
from napari_histonuclei.plugin.widgets.table_model import NucleusTableModel

STEPS = 1000
OPEN = ("", -np.inf, np.inf)


class Distribution(QWidget):
    """The slider's two ends leave the range open, so that the outliers beyond the plot stay in."""

    def __init__(self, dock: Dock, rows: NucleusTableModel) -> None:
        super().__init__()
        self._dock, self._rows = dock, rows
        self.measurement, self.colour = choice(), QCheckBox("Colour nuclei")
        self.plot, self.slider = Plot(84), QRangeSlider(Qt.Orientation.Horizontal)
        self.low, self.high, self.class_name = QLineEdit(), QLineEdit(), QLineEdit()
        self.tally = note()
        self._span = (0.0, 1.0)  # of the plot, in the user's units
        self.slider.setRange(0, STEPS)
        self.slider.setValue((0, STEPS))
        for field, text in (
            (self.low, "lowest"),
            (self.high, "highest"),
            (self.class_name, "class name"),
        ):
            field.setPlaceholderText(text)
        assign = dock.button(
            "Assign class",
            self.assign,
            "Give the nuclei in range this class. An empty name clears it.",
        )
        self.setLayout(
            row(
                panel(
                    row(self.measurement, self.colour),
                    self.plot,
                    self.slider,
                    row("From", self.low, "to", self.high),
                    row(self.class_name, assign),
                    self.tally,
                )
            )
        )
        self.measurement.currentIndexChanged.connect(self._on_measurement)
        self.colour.toggled.connect(lambda: dock.attempt(self.apply))
        self.slider.valueChanged.connect(self._on_slider)
        for field in (self.low, self.high):
            field.editingFinished.connect(lambda: dock.attempt(self.apply))

    def refresh(self) -> None:
        """Follow the table, keeping the choice and the range."""
        session = self._dock.session
        table = session and session.measuring.table
        if not session or table is None:
            self.plot.show_values()
            self.tally.clear()
            return
        names = list(table.columns)[3:]
        titles = [column_in_units(name, session.image.known_um)[0] for name in names]
        if titles != [self.measurement.itemText(n) for n in range(self.measurement.count())]:
            self.measurement.blockSignals(True)
            self.measurement.clear()
            for title, name in zip(titles, names, strict=True):
                self.measurement.addItem(title, name)
            self.measurement.blockSignals(False)
            self._on_measurement()
            return
        values = table.columns[self.measurement.currentData()] * self._factor
        low, high = (
            np.percentile(values[:: len(values) // 20_000 + 1], [0.5, 99.5])
            if len(values)
            else (0, 1)
        )
        self._span = float(low), float(high if high > low else low + 1)
        counts, edges = np.histogram(values.clip(*self._span), SHADES, self._span)
        kept_low, kept_high = np.multiply((self._rows.kept or OPEN)[1:], self._factor)
        is_kept = (edges[1:] >= min(kept_low, edges[-1])) & (edges[:-1] <= max(kept_high, edges[0]))
        colours = [
            QColor.fromRgbF(*shade[:3], 1 if kept else 0.2)
            for shade, kept in zip(shade_colours(), is_kept, strict=True)
        ]
        self.plot.show_values(
            counts, colours, captions=[f"{edges[n]:.4g}" for n in (0, SHADES // 2, -1)]
        )
        self.tally.setText(f"{self._rows.rowCount():,} of {len(table):,} nuclei")

    def reset(self) -> None:
        """Open the range, and colour by class again."""
        self._on_measurement()
        self.colour.setChecked(False)

    def apply(self) -> None:
        session, name = self._dock.session, self.measurement.currentData()
        if not session or not name:
            return
        kept = np.divide(self._kept(), self._factor)
        is_filtered = bool(np.isfinite(kept).any())
        self._rows.kept = (name, *kept) if is_filtered else None
        self._rows.refresh()
        self.refresh()
        if self.colour.isChecked() or is_filtered:
            session.colouring.colour_by(name, np.divide(self._span, self._factor), kept)
        elif session.colouring.by != BY_CLASS:
            session.colouring.colour_by(BY_CLASS)

    def assign(self) -> None:
        session, name = self._dock.require_session(), self.class_name.text().strip()
        if not session.measuring.is_current:
            raise HistonucleiError("The nuclei are still being measured.")
        self.apply()
        ids = self._rows.ids.tolist()
        session.work.classify(ids, name or None)
        self.reset()
        self._dock.say(
            f"{len(ids):,} nuclei now have "
            + (f"the class {name}." if name else "no class of yours.")
        )

    @property
    def _factor(self) -> float:
        session = self._dock.session
        return column_in_units(
            self.measurement.currentData(), session.image.known_um if session else None
        )[1]

    def _kept(self) -> tuple[float, float]:
        try:
            low, high = (field.text().strip().replace(",", ".") for field in (self.low, self.high))
            return float(low or -np.inf), float(high or np.inf)
        except ValueError as error:
            raise HistonucleiError("The range's two ends must be numbers, or empty.") from error

    def _on_measurement(self) -> None:
        self.slider.blockSignals(True)
        self.slider.setValue((0, STEPS))
        self.slider.blockSignals(False)
        self._on_slider()

    def _on_slider(self) -> None:
        for field, step, end in zip(
            (self.low, self.high), self.slider.value(), (0, STEPS), strict=True
        ):
            field.setText("" if step == end else f"{np.interp(step, (0, STEPS), self._span):.4g}")
        self.apply()
