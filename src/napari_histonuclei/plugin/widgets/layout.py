"""Short ways to lay out a narrow dock."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)


def fill(layout: QBoxLayout, *parts: Any) -> Any:
    """Add widgets and layouts. A string becomes a label."""
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(QLabel(part) if isinstance(part, str) else part)
    return layout


def row(*parts: Any) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    return fill(layout, *parts)


def panel(*parts: Any, stretch: bool = False) -> QWidget:
    """A column in a widget of its own, which can be hidden or be a tab."""
    widget = QWidget()
    layout = fill(QVBoxLayout(widget), *parts)
    layout.setContentsMargins(0, 4, 0, 0)
    if stretch:
        layout.addStretch()
    return widget


def form_layout(parent: QWidget | None = None, **rows: Any) -> QFormLayout:
    layout = QFormLayout(parent) if parent else QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in rows.items():
        layout.addRow(title.replace("_", " "), field)
    return layout


def note(text: str = "") -> QLabel:
    """Wrapping text. It is never read as HTML, since it may hold the user's own names."""
    label = QLabel(text)
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold; margin-top: 6px")
    return label


def choice(*items: str) -> QComboBox:
    """A drop-down list that a long item cannot widen."""
    box = QComboBox()
    box.addItems(items)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(8)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return box
