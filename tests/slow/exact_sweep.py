"""No fit of a random model is silently wrong. `cd tests && python -m exact 1 1 --first N --show` shows model N."""

import pytest

from exact import samplers
from exact.families import FAMILIES, numbered
from exact.judge import SILENT, Judge


@pytest.mark.parametrize("number", range(10 * len(FAMILIES)))
def test_a_fit_that_says_it_has_converged_is_right(number):
    family, case = numbered(1, number)
    verdict, grounds = Judge(case).verdict(samplers.fullcond)
    assert verdict != SILENT, f"{family}: {grounds}"
