"""Ranges of settings. Arguments and configs alike are checked against such annotations."""

import inspect
import math
from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any, Literal, TypeVar, cast, get_type_hints

from annotated_types import Ge, Gt, Lt, MinLen
from pydantic import ConfigDict, TypeAdapter, ValidationError

from sheafpinn.errors import InputError

PositiveInt = Annotated[int, Gt(0)]
NonNegativeInt = Annotated[int, Ge(0)]
PositiveFloat = Annotated[float, Gt(0)]
NonNegativeFloat = Annotated[float, Ge(0)]
DropoutRate = Annotated[float, Ge(0), Lt(1)]
Names = Annotated[list[str], MinLen(1)]
Seeds = Annotated[list[NonNegativeInt], MinLen(1)]
Pooling = Literal["sum", "mean", "max"]

Function = TypeVar("Function", bound=Callable[..., Any])


def convert(key: str, annotation: Any, value: Any) -> Any:
    """`value` as the annotated type, or an error that names `key`."""
    try:
        converted = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{key}={value} cannot be used: {_expected(error)}.") from None
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise InputError(f"{key}={value} cannot be used: it is not a switch.")
    if isinstance(converted, float) and not math.isfinite(converted):
        raise InputError(f"{key}={value} cannot be used: it must be finite.")
    return converted


def _expected(error: ValidationError) -> str:
    """A union fails once for each of its members, so their choices are gathered."""
    failures = error.errors()
    choices = [each["ctx"]["expected"] for each in failures if each["type"] == "literal_error"]
    if len(choices) < 2 or len(choices) < len(failures):
        return failures[0]["msg"]
    *others, last = ", ".join(choices).replace(" or ", ", ").split(", ")
    return f"Input should be {', '.join(others)} or {last}"


def checked(function: Function) -> Function:
    """Checks each call's arguments against the function's annotations."""
    signature, hints = inspect.signature(function), get_type_hints(function, include_extras=True)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        for key, value in bound.arguments.items():
            bound.arguments[key] = convert(key, hints.get(key, Any), value)
        return function(*bound.args, **bound.kwargs)

    return cast(Function, call)


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    return TypeAdapter(annotation, config=config)
