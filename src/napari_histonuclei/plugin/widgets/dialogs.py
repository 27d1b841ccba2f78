"""File dialogs that start where the last one ended. Each gives None if it is cancelled."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

_last_folder = [Path()]


def _remembered(text: str) -> Path | None:
    if text:
        _last_folder[0] = Path(text).parent
    return Path(text) if text else None


def _filter(kind: str, suffixes: tuple[str, ...]) -> str:
    return f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


def ask_file(parent: QWidget, kind: str, *suffixes: str) -> Path | None:
    title = f"Open {kind.lower()}"
    path = _remembered(
        QFileDialog.getOpenFileName(parent, title, str(_last_folder[0]), _filter(kind, suffixes))[0]
    )
    # An OME-Zarr is a folder, which is opened by picking any file in it.
    return (
        next((folder for folder in path.parents[::-1] if folder.suffix.lower() == ".zarr"), path)
        if path
        else None
    )


def ask_folder(parent: QWidget, title: str) -> Path | None:
    return _remembered(QFileDialog.getExistingDirectory(parent, title, str(_last_folder[0])))


def ask_target(parent: QWidget, kind: str, suggestion: Path | str, *suffixes: str) -> Path | None:
    """The dialog itself adds a missing suffix, so that it can warn before replacing that file."""
    dialog = QFileDialog(
        parent, f"Save {kind.lower()}", str(_last_folder[0] / suggestion), _filter(kind, suffixes)
    )
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffixes[0])
    return _remembered(dialog.selectedFiles()[0]) if dialog.exec() else None
