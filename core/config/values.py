"""Option types that read values as people write them: `32k`, `85%`, `$2.50`, `Every-Turn`."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

_NUMBER = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d*)(\.\d+)?(e[+-]?\d+)? ?([km%]?)")
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000, "%": 0.01}


class Options(BaseModel):
    """Base of every group of settings: an unknown key is an error, never a silent default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,  # it may hold a key
    )


def number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    if not isinstance(value, str):
        return value
    match = _NUMBER.fullmatch(value.strip().lower())
    if not match or not (match[1] or match[2]):
        raise ValueError(f"{value!r} is not a number such as 32000, 32k or 2.5")
    digits = match[1].replace(",", "") + (match[2] or "") + (match[3] or "")
    amount = round(float(digits) * _SCALES[match[4]], 9)
    return int(amount) if amount.is_integer() and match[4] != "%" else amount


def _dollars(value: Any) -> Any:
    return number(value.strip().strip("$") if isinstance(value, str) else value)


def _seconds(value: Any) -> Any:
    units = r"([-+\d.,e]+) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)"
    try:
        if isinstance(value, str) and (match := re.fullmatch(units, value.strip().lower())):
            return number(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2][0]]
        return number(value)
    except ValueError:
        raise ValueError(f"{value!r} is not a time such as 90, 90s, 5min or 2h") from None


def word(value: Any) -> Any:
    """The usual spelling of a choice: `Every-Turn`, `every turn` and `everyTurn` all become `every_turn`."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[-\s]+|(?<=[a-z])(?=[A-Z])", "_", value.strip()).lower()


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


Count = Annotated[int, Field(ge=0), BeforeValidator(number, json_schema_input_type=int | str)]
Positive = Annotated[int, Field(gt=0), BeforeValidator(number, json_schema_input_type=int | str)]
Dollars = Annotated[float, Field(ge=0), BeforeValidator(_dollars, json_schema_input_type=float | str)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=float | str)]
Location = Annotated[Path, AfterValidator(_beside_file)]
"""A path. One from a file is relative to that file, whose folder is the validation context's `folder`."""
AnySpelling = BeforeValidator(word)
