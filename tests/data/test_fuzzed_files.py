"""Whatever a file holds, the result is data or a DataError."""

from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fullcond.data import read_data
from fullcond.errors import DataError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)

PIECES = st.sampled_from(
    [
        *["x", "x[]", "Y[,1]", "END", "NA", "null", "1", "2.5", "1,5", "<-", "list(", "c(", "structure("],
        *",;\t \n\n\"'#=:()[]{}é",
    ]
)
FUNCTIONS = ["c", "list", "structure", "matrix", "array", "rep", "factor", "as.integer", "numeric", "length"]
KEYS = [
    "",
    "",
    "",
    *(f"{key} = " for key in [".Data", ".Dim", "dim", "levels", "names", "class", "nrow", "each", "byrow", "x"]),
]


def calls(values):
    arguments = st.lists(st.tuples(st.sampled_from(KEYS), values).map("".join), max_size=3).map(", ".join)
    return st.builds("{}({})".format, st.sampled_from(FUNCTIONS), arguments)


ATOMS = st.sampled_from(["0", "2", "-1", "1.5", "1e300", "NA", "Inf", "NULL", "'a'", "1:4", "c(2, 2)", "N", "1:NA"])


def check(path):
    with suppress(DataError):
        assert all(array.dtype == np.float64 for array in read_data(path).arrays.values())


@seeded
@given(
    st.lists(PIECES, max_size=20).map("".join) | st.text(max_size=20),
    st.sampled_from(["txt", "csv", "R", "json", "xlsx"]),
)
def test_any_text(save, text, suffix):
    check(save(text, f"fuzz.{suffix}"))


@seeded
@given(calls(st.recursive(ATOMS, calls, max_leaves=4)), st.sampled_from(["N <- 2; x <- {}", "list(x = {})", "{}"]))
def test_any_r_call(save, value, form):
    check(save(form.format(value), "fuzz.R"))
