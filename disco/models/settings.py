"""How to reach and ask one model, and the TOML file that says so for several."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from gaussmarker.errors import UserError

_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)
_Variable = Annotated[str, Field(pattern="^[A-Z_][A-Z0-9_]*$")]
_Header = Annotated[str, Field(pattern="^[A-Za-z0-9_-]+$")]
_SECRET_NAME = re.compile(r"(^|[-_])((api)?key|auth\w*|token|secret|password|cookie)$", re.I)
_SECRET_VALUE = re.compile(r"(Bearer |Basic |sk-|AIza)\S{8}")
# They would change the question behind the log's back.
_OWN_FIELDS = "model", "messages", "max_tokens", "max_completion_tokens", "stream", "n"


class Price(BaseModel):
    """US dollars for a million tokens. Cached input costs as much as other input, unless given."""

    model_config = _STRICT

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class ModelSettings(BaseModel):
    """One model's entry in a models file. What is left out is its provider's or the command's.

    Attributes:
        model: Such as `gemini:NAME`.
        label: What reports call it. In a file, it is the name of its table.
        key_variable: The environment variable that holds its key. If empty, none is sent.
        rate: Requests a minute, at most.
        json_schema: Ask for titles as `{"title": ...}`, which the server must enforce.
        extra_body: More fields for each request.
        header_variables: Headers that are secret, each with the variable that holds its value.
    """

    model_config = _STRICT

    model: str
    label: str | None = None
    base_url: str | None = None
    key_variable: _Variable | Literal[""] | None = None
    rate: float | None = Field(default=None, gt=0)
    timeout: float | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, ge=1)
    price: Price | None = None
    reasoning_effort: str | None = Field(default=None, pattern="^[a-z]+$")
    json_schema: bool | None = None
    extra_body: dict[str, JsonValue] = {}
    headers: dict[_Header, Annotated[str, Field(pattern="^[ -~]*$")]] = {}
    header_variables: dict[_Header, _Variable] = {}


class _File(BaseModel):
    model_config = _STRICT

    version: Literal[1, "1"] = 1
    models: dict[str, ModelSettings] = Field(min_length=1)


def _secrets(table: dict[str, Any], place: str = "") -> Iterator[str]:
    """The places of the settings that look like a key."""
    for name, value in table.items():
        if isinstance(value, dict):
            if name != "header_variables":
                yield from _secrets(value, f"{place}{name}.")
        elif isinstance(value, str) and (_SECRET_NAME.search(name) or _SECRET_VALUE.match(value)):
            yield place + name


def _complaint(error: ValidationError) -> str:
    """It never quotes a value, which might be a key."""
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        owner: Any = {1: _File, 3: ModelSettings}.get(len(place), Price)
        near = difflib.get_close_matches(place[-1].lower(), owner.model_fields, 1)
        remedy = f"write {near[0]}" if near else f"use one of {', '.join(owner.model_fields)}"
        if owner is _File and not near:
            remedy = "give each model a table headed [models.NAME]"
        return f"has no setting called {'.'.join(place)}; {remedy}"
    if place == ["models"]:
        return "lists no model; give each a table headed [models.NAME]"
    if place == ["version"] and type(first["input"]) is int and first["input"] > 1:
        return "is of a newer version; upgrade gaussmarker"
    if place == ["version"]:
        return "has a version that is not 1; write version = 1"
    if "variable" in "".join(place[2:3]):
        return f"needs the name of an environment variable in {'.'.join(place[:3])}; write it like MY_KEY"
    return f"has a wrong {'.'.join(place)} ({first['msg'].lower()}); correct it"


def read_models(path: str | os.PathLike[str]) -> dict[str, ModelSettings]:
    """The models of a TOML file, by the names of their tables."""
    try:
        fields = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8, as TOML must be; save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not TOML ({error}); correct it.") from None
    if secret := next(_secrets(fields), None):
        raise UserError(
            f"{path} seems to hold a key in {secret}; put the key in an environment variable, and "
            "name that in key_variable or header_variables."
        )
    tables = fields.get("models")
    for name, table in tables.items() if isinstance(tables, dict) else ():
        if isinstance(table, dict) and "model" in table:
            table.setdefault("label", name)
        elif isinstance(table, dict) and ":" in name:
            table["model"] = name
        # In a list of providers, `openai:` at another address is another company's server.
        if (
            isinstance(table, dict)
            and "base_url" in table
            and str(table.get("model"))[:7] == "openai:"
        ):
            table.setdefault("key_variable", "")
    try:
        models = _File.model_validate(fields).models
    except ValidationError as error:
        raise UserError(f"{path} {_complaint(error)}.") from None
    for name, each in models.items():
        if own := [field for field in _OWN_FIELDS if field in each.extra_body]:
            raise UserError(f"{path} sets {own[0]} in the extra_body of {name}; take it out.")
    return models
