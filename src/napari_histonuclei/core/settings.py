"""The base of every settings model. Forms, files and the docs' reference are made from these."""

import difflib
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from napari_histonuclei.core.errors import HistonucleiError


def setting(default: Any, title: str, description: str, *, unit: str = "", **bounds: Any) -> Any:
    """Declare one setting. `bounds` are pydantic's `ge` and `le`."""
    return Field(
        default, title=title, description=description, json_schema_extra={"unit": unit}, **bounds
    )


class SettingsModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate plain values, naming each misspelt key and impossible value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise HistonucleiError(" ".join(map(cls._explain, error.errors()))) from error

    def changed(self, **values: Any) -> Self:
        return self.parse({**dict(self), **values})

    def overridden(self, **values: Any) -> Self:
        """Changed by those of the values that are not None."""
        return self.changed(**{key: value for key, value in values.items() if value is not None})

    @classmethod
    def _explain(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            model: Any = cls
            for part in problem["loc"][:-1]:
                model = model.model_fields[part].annotation
            similar = difflib.get_close_matches(problem["loc"][-1].lower(), model.model_fields, 1)
            return f"There is no setting '{key}'." + "".join(f" Is '{s}' meant?" for s in similar)
        if isinstance(problem["input"], list) and problem["type"] in ("missing", "too_long"):
            return f"'{key.rstrip('.012')}' needs three numbers, not {len(problem['input'])}."
        if isinstance(problem["input"], dict):
            return f"{cause}."
        return f"'{key or 'settings'}' cannot be {problem['input']!r}: {cause}."


def bounds_of(field: FieldInfo) -> tuple[float, float]:
    low, high = (
        next(getattr(rule, name) for rule in field.metadata if hasattr(rule, name))
        for name in ("ge", "le")
    )
    return low, high


def unit_of(field: FieldInfo) -> str:
    extra = field.json_schema_extra
    return str(extra["unit"]) if isinstance(extra, dict) else ""
