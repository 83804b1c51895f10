"""What all settings share: strictness, safe names, and messages a person can act on."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    Tag,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails

from qverdict.errors import InputError, suggestion

NAME = r"\w[\w.+-]{0,63}"


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number. Give a number.")
    return value


def _plain_name(name: str) -> str:
    # Names become folders, Snakemake wildcards and scheduler arguments.
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f'"{name}" cannot be a name. Use up to 64 letters, digits and "_.+-", '
            "starting with a letter or digit."
        )
    return name


def import_path(thing: Any) -> str:
    """What a record calls a function or class, or an object of that class."""
    if isinstance(thing, str):
        return thing
    thing = thing.func if isinstance(thing, partial) else thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def _recorded_name(value: Any, validate: Any, info: ValidationInfo) -> Any:
    return value if info.context and isinstance(value, str) else validate(value)


Function = Annotated[
    Callable[..., Any],
    WrapValidator(_recorded_name),
    PlainSerializer(import_path, when_used="json"),
]
Whole = Annotated[int, BeforeValidator(_no_flag)]
Real = Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Count = Annotated[Whole, Field(ge=1)]
Name = Annotated[str, AfterValidator(_plain_name)]

_Value = TypeVar("_Value")
_Section = TypeVar("_Section", bound=BaseModel)
# Tagged, so that a bad value gets one complaint and not one for each side of the union.
OrAuto = Annotated[
    Annotated[_Value, Tag("[value]")] | Annotated[Literal["auto"], Tag("[auto]")],
    Discriminator(lambda value: "[auto]" if str(value) == "auto" else "[value]"),
]


def refuse_case_clash(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise ValueError(
                f'"{other}" and "{name}" differ only in case, and would share a folder on some '
                "systems. Rename one."
            )


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(
                        f'"{key}" is not a setting. {suggestion(key, cls.model_fields)}'
                    )
        return given

    @classmethod
    def checked(cls, given: Any) -> Self:
        """Validate `given`, turning each fault into one line that names the setting."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            lines = dict.fromkeys(_explain(fault, given) for fault in error.errors())
            raise InputError("\n".join(lines)) from None

    def part(self, section: type["Settings"]) -> dict[str, Any]:
        """The settings that `section`, one of this class's bases, declares."""
        return self.model_dump(mode="json", include=set(section.model_fields))

    def section(self, section: type[_Section]) -> _Section:
        """The same, as an object of that class."""
        return section.model_construct(
            **{name: getattr(self, name) for name in section.model_fields}
        )


def _explain(fault: ErrorDetails, given: Any) -> str:
    context, value = fault.get("ctx", {}), fault["input"]
    match fault["type"]:
        case "value_error":
            text = str(context["error"])
        case "missing":
            text = "is required. Add it."
        case "literal_error":
            choices = re.findall(r"'(.*?)'", context["expected"])
            text = f'"{value}" is not a choice. {suggestion(value, choices)}'
        case "union_tag_invalid":
            kinds = re.findall(r"'(.*?)'", context["expected_tags"])
            text = f'"{context["tag"]}" is not a kind. {suggestion(context["tag"], kinds)}'
        case "union_tag_not_found":
            text = 'needs a "kind", as in {kind: ...}.'
        case "model_type" | "dict_type" | "model_attributes_type":
            text = f"{value!r} should be a mapping, as in {{key: value}}."
        case _:
            text = f"{value!r} is not allowed. {fault['msg'].replace('Input', 'It', 1)}."
    place = _place(fault["loc"], given)
    return f"{place}: {text}" if place else text


def _place(location: tuple[int | str, ...], given: Any) -> str:
    """The dotted path as the user wrote it, without the tags that pydantic adds for unions."""
    parts = []
    for key in location:
        tag = isinstance(given, Mapping) and key not in given and key == given.get("kind")
        if not tag and key not in ("[key]", "[value]"):
            parts.append(str(key))
            given = given.get(key) if isinstance(given, Mapping) else None
    return ".".join(parts)
