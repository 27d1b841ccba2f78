"""Our own JSON documents, each of which carries a format version."""

import json
from pathlib import Path
from typing import Any

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.settings import SettingsModel
from napari_histonuclei.files.atomic import write_text

SETTINGS_VERSION = 1


def parse_json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise HistonucleiError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from error


def parse_document(content: bytes, newest_version: int) -> dict[str, Any]:
    """A JSON object, less its format version, which must not be from a later release."""
    document = parse_json(content)
    if not isinstance(document, dict):
        raise HistonucleiError("it must hold a JSON object, in curly brackets.")
    version = document.pop("format_version", newest_version)
    if version not in range(1, newest_version + 1):
        raise HistonucleiError(
            f"its format version is {version}, and this release reads up to {newest_version}. "
            "Upgrade napari-histonuclei."
            if isinstance(version, int) and version > 0
            else f"its format version must be a number such as 1, not {json.dumps(version)}."
        )
    return document


def format_document(values: dict[str, Any], version: int) -> str:
    return json.dumps({"format_version": version, **values}, indent=2) + "\n"


def read_settings_as[Model: SettingsModel](path: Path, model: type[Model]) -> Model:
    """Settings that the file leaves out keep their defaults."""
    with reading(path, "settings"):
        return model.parse(parse_document(path.read_bytes(), SETTINGS_VERSION))


def write_settings(path: Path, settings: SettingsModel) -> None:
    write_text(path, format_document(settings.model_dump(mode="json"), SETTINGS_VERSION))
