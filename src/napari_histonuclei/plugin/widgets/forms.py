"""Forms made from settings models."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QSlider,
    QSpinBox,
    QWidget,
)

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.settings import SettingsModel, bounds_of, unit_of
from napari_histonuclei.plugin.widgets.layout import form_layout, row

SLIDER_STEPS = 200


class Number(QWidget):
    """A slider for quick changes beside a box for exact ones."""

    changed = Signal()

    def __init__(self, low: float, high: float, unit: str) -> None:
        super().__init__()
        self._low, self._high = low, high
        self.slider, self.box = QSlider(Qt.Orientation.Horizontal), number_box(low, high, unit)
        self.slider.setRange(0, SLIDER_STEPS)
        self.box.setFixedWidth(126)
        self.setLayout(row(self.slider, self.box))
        self.slider.valueChanged.connect(self._on_slider)
        self.box.valueChanged.connect(self._on_box)

    def _on_slider(self, step: int) -> None:
        self.box.setValue(self._low + (self._high - self._low) * step / SLIDER_STEPS)

    def _on_box(self, value: float) -> None:
        self.slider.blockSignals(True)
        self.slider.setValue(round((value - self._low) / (self._high - self._low) * SLIDER_STEPS))
        self.slider.blockSignals(False)
        self.changed.emit()


def number_box(low: float, high: float, unit: str = "") -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(1 if high - low > 50 else 3 if high - low < 1 else 2)
    box.setRange(low, high)
    box.setSingleStep(10 ** (1 - box.decimals()))
    box.setSuffix(f" {unit}" if unit else "")
    box.setKeyboardTracking(False)
    return box


def parse_pixel_size(text: str) -> PixelSize | None:
    """What the user typed, with a point or a comma; None for nothing."""
    try:
        return PixelSize(float(text.replace(",", ".")), "user") if text.strip() else None
    except ValueError as error:
        raise HistonucleiError(f"'{text}' is not a number of micrometres.") from error


def _editor(field: FieldInfo) -> tuple[QWidget, Callable[[], Any], Callable[[Any], None], Any]:
    """The widget for a setting, how to read and set it, and its signal of a change."""
    kind = field.annotation
    if kind is bool:
        check = QCheckBox(field.title)
        return check, check.isChecked, check.setChecked, check.toggled
    if kind is float:
        number = Number(*bounds_of(field), unit_of(field))
        return number, number.box.value, number.box.setValue, number.changed
    if kind is int:
        spin = QSpinBox()
        spin.setRange(*bounds_of(field))
        return spin, spin.value, spin.setValue, spin.valueChanged
    if get_origin(kind) is Literal:
        choice = QComboBox()
        choice.addItems(get_args(kind))
        return choice, choice.currentText, choice.setCurrentText, choice.currentTextChanged
    line = QLineEdit()

    def write(text: str) -> None:
        line.setText(text)
        line.setCursorPosition(0)  # or a long text shows only its end

    if kind is str:
        return line, line.text, write, line.editingFinished
    return (
        line,
        lambda: line.text().replace(",", " ").split(),
        lambda vector: write(", ".join(f"{value:g}" for value in vector)),
        line.editingFinished,
    )


class SettingsForm(QWidget):
    """Edits some or all of a model's settings. An impossible value is reported and taken back."""

    changed = Signal(object)
    refused = Signal(str)

    def __init__(self, settings: SettingsModel, names: Sequence[str] | None = None) -> None:
        super().__init__()
        self.settings: Any = settings
        self.editors: dict[str, QWidget] = {}
        self._accessors: dict[str, tuple[Callable[[], Any], Callable[[Any], None]]] = {}
        self._is_filling = False
        self._layout: QFormLayout = form_layout(self)
        fields = type(settings).model_fields
        for name in names or fields:
            widget, read, write, signal = _editor(fields[name])
            self.editors[name], self._accessors[name] = widget, (read, write)
            widget.setToolTip(fields[name].description)
            self._layout.addRow(
                *([] if isinstance(widget, QCheckBox) else [fields[name].title]), widget
            )
            signal.connect(lambda *_, name=name: self._on_edit(name))
            for part in (widget, *widget.findChildren(QWidget)):
                part.installEventFilter(self)
        self.show_settings(settings)

    def show_settings(self, settings: SettingsModel) -> None:
        self.settings, self._is_filling = settings, True
        for name, (_, write) in self._accessors.items():
            write(getattr(settings, name))
        self._is_filling = False

    def set_row_visible(self, name: str, visible: bool) -> None:
        self._layout.setRowVisible(self.editors[name], visible)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Scrolling the dock must not change the setting that passes under the pointer."""
        if event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False

    def _on_edit(self, name: str) -> None:
        if self._is_filling:
            return
        try:
            self.settings = self.settings.changed(**{name: self._accessors[name][0]()})
        except HistonucleiError as error:
            self.show_settings(self.settings)
            self.refused.emit(str(error))
        else:
            self.changed.emit(self.settings)
