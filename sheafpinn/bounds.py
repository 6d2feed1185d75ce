"""Ranges of settings. The runner checks every config against the annotations of its target."""

from typing import Annotated

from annotated_types import Ge, Gt, Lt, MinLen

PositiveInt = Annotated[int, Gt(0)]
NonNegativeInt = Annotated[int, Ge(0)]
PositiveFloat = Annotated[float, Gt(0)]
NonNegativeFloat = Annotated[float, Ge(0)]
DropoutRate = Annotated[float, Ge(0), Lt(1)]
Names = Annotated[list[str], MinLen(1)]
Seeds = Annotated[list[NonNegativeInt], MinLen(1)]
