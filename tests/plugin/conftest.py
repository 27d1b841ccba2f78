import os
import sys
from importlib.util import find_spec

import pytest


def _why_no_window():
    if not (find_spec("PyQt6") or find_spec("PySide6")):
        return "no Qt binding is installed"
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        return "there is no display; on Linux, run the tests under xvfb-run"
    return ""


@pytest.fixture
def window(request):
    """napari in a real window, with a user to work it."""
    if reason := _why_no_window():
        (pytest.fail if os.environ.get("HISTONUCLEI_REQUIRE_WINDOW") else pytest.skip)(
            f"needs a window: {reason}"
        )
    from tests.plugin.user import User

    user = User(request.getfixturevalue("qtbot"), request.getfixturevalue("monkeypatch"))
    yield user
    user.close()
    faults = [
        record
        for record in request.getfixturevalue("caplog").get_records("call")
        if record.name == "napari_histonuclei"
    ]
    assert not faults


@pytest.fixture(autouse=True)
def _capture_log(caplog):
    """Started before each test, so that `window` can see what the plugin logged."""


@pytest.fixture
def outlined(window, tissue):
    """A window whose synthetic image already has its true nuclei, without their classes."""
    from napari_histonuclei import Nuclei
    from napari_histonuclei.correction.work import State
    from napari_histonuclei.project.project import Project

    window.session = window.workspace.open_project(
        Project(tissue.image, State.of(Nuclei(tissue.nuclei.labels)))
    )
    window.settle()
    return window
