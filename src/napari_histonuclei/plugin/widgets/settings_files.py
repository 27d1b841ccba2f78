"""The buttons that load, save and reset the outlining settings."""

from qtpy.QtWidgets import QHBoxLayout

from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.jobs.settings_file import read_settings
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import row
from napari_histonuclei.segmentation.settings import Settings


def settings_buttons(dock: Dock) -> QHBoxLayout:
    workspace = dock.workspace

    def load() -> None:
        if path := dialogs.ask_file(dock, "Settings", ".json"):
            workspace.change_settings(read_settings(path))

    def save() -> None:
        if path := dialogs.ask_target(dock, "Settings", "settings.json", ".json"):
            write_settings(path, workspace.settings)
            dock.say(f"Saved {path.name}.")

    def reset() -> None:
        workspace.change_settings(Settings(method=workspace.settings.method))

    return row(
        dock.button("Load…", load), dock.button("Save…", save), dock.button("Defaults", reset)
    )
