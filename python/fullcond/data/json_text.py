"""JSON: an object of names and values, or a list of such objects."""

from __future__ import annotations

import json

from fullcond.data.entries import MAX_DIMENSIONS, LimitError, Reading
from fullcond.data.objects import read_pairs
from fullcond.errors import DataError
from fullcond.language.text import Text


class _Object(dict[str, object]):
    """Remembers all its pairs, where a plain dict would silently keep the last value of a repeated name."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def read_json(text: Text) -> list[Reading]:
    try:
        document = json.loads(text.string, object_pairs_hook=_Object)
    except json.JSONDecodeError as failure:
        remedy = "JSON has straight double quotes, `null` for a missing value, no comments and no trailing commas."
        raise text.error(f"This is not valid JSON: {failure.msg.lower()}. {remedy}", failure.pos) from None
    except ValueError:  # Python declines to convert an integer of thousands of digits
        raise LimitError("A number is larger than the limit of about 1e308.") from None
    except RecursionError:
        raise LimitError(f"Brackets are nested past the limit of {MAX_DIMENSIONS} dimensions.") from None
    objects = document if isinstance(document, list) else [document]
    if not objects or not all(isinstance(item, _Object) for item in objects):
        raise DataError('The values have no names. Write them as in `{"N": 3, "y": [1.2, null, 0.4]}`.')
    return [read_pairs(item.pairs) for item in objects]
