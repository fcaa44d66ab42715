"""Values on their way to and from R, whose side of this is `r/R/values.R`.

Numbers cross as the bytes of doubles in R's storage order, with their dimensions. reticulate's own conversion of arrays
is not used: it turns an integer NA into a number and a logical NA into true, and older releases cannot read numpy 2.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fullcond.data.entries import Entry

_NUMBERS = ".doubles"


def from_r(value: Any) -> Any:
    """Packed numbers as an array, or with their levels if they are a factor's, at any depth of lists."""
    if isinstance(value, list):
        return [from_r(each) for each in value]
    if not isinstance(value, dict):
        return value
    if _NUMBERS not in value:
        return {name: from_r(each) for name, each in value.items()}
    array = np.frombuffer(value[_NUMBERS]).reshape(value["dim"], order="F")
    array = np.where(np.isnan(array), np.nan, array).copy()  # R's NA is a NaN on which arithmetic warns
    return Entry(array, tuple(value["levels"])) if "levels" in value else array


def to_r(value: object) -> Any:
    """Arrays as packed numbers, at any depth of mappings and lists."""
    if isinstance(value, np.ndarray):
        return {_NUMBERS: bytearray(value.astype(float).tobytes(order="F")), "dim": list(value.shape)}
    if isinstance(value, Mapping):
        return {name: to_r(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [to_r(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value
