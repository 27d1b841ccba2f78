"""Writes docs/settings.md from the settings models. A test checks that the page is current."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from napari_histonuclei.classification.settings import TRAINING_SETTINGS
from napari_histonuclei.core.settings import bounds_of, unit_of
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.settings import StageSettings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

The docks, `--settings FILE` and `hn.read_settings` share one JSON file. Keys that it leaves out keep
their defaults. A misspelt key or an impossible value is named.

```json
{"format_version": 1, "method": "stages", "stages": {"seeds": {"erosion_um": 1.2}}}
```

Training settings are keywords of the `train_` functions, or `--set NAME=VALUE` on the command line.
"""


def table(title, model):
    lines = ["", f"## {title}", "", "| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    for name, field in model.model_fields.items():
        if field.description:
            values = (
                ", ".join(get_args(field.annotation))
                if get_origin(field.annotation) is Literal
                else ""
            )
            if field.annotation in (float, int):
                values = "{:g} to {:g} {}".format(*bounds_of(field), unit_of(field)).strip()
            default = str(field.default).lower() if field.annotation is bool else field.default
            meaning = field.description.replace("\\", "\\\\")
            lines.append(f"| `{name}` | {default} | {values} | {field.title}. {meaning} |")
    return "\n".join(lines) + "\n"


def page():
    parts = [INTRODUCTION, table("Outlining", Settings)]
    parts += [
        table(f"`stages.{name}`", field.annotation)
        for name, field in StageSettings.model_fields.items()
    ]
    parts += [table(f"Training on {kind}", model) for kind, model in TRAINING_SETTINGS.items()]
    return "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
