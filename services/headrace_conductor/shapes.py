"""Reading the JSON objects of Conductor's API."""

from typing import Annotated, Any, TypeVar

import msgspec

from headrace.errors import InvalidArgument

Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=(1 << 31) - 1)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]
Priority = Annotated[int, msgspec.Meta(ge=0, le=99)]
# Each domain in a list may cost a look-up whenever a task is scheduled.
TaskToDomain = dict[str, Annotated[str, msgspec.Meta(max_length=1000)]]
_S = TypeVar("_S", bound="Shape")


class Shape(msgspec.Struct, rename="camel", omit_defaults=True):
    """As in Conductor, a field that is null is absent, and one that is not known is passed over."""


def read(shape: type[_S], given: object, what: str) -> _S:
    try:
        return msgspec.convert(without_nulls(given, what), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidArgument(f"{what} is not valid: {error}") from None


def without_nulls(given: object, what: str) -> Json:
    if not isinstance(given, dict):
        raise InvalidArgument(f"{what} must be a JSON object, and is {given!r:.100}")
    return {key: value for key, value in given.items() if value is not None}


def refuse_set(given: Json, what: str, *fields: str) -> None:
    """For settings that the gateway would not act on."""
    for field in fields:
        if given.get(field):
            raise InvalidArgument(f"{what} sets {field}, which Headrace does not support; leave it out")


def refuse_schemas(given: Json, what: str) -> None:
    if given.get("enforceSchema") and (given.get("inputSchema") or given.get("outputSchema")):
        refuse_set(given, what, "enforceSchema")
