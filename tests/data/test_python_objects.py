"""Mappings, DataFrames, JSON, several sources at once, and initial values."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fullcond.data import read_data, read_inits
from fullcond.errors import DataError, InitError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, 3.0),
        (np.int8(3), 3.0),
        (None, nan),
        ([], []),
        (range(1, 3), [1, 2]),
        ([True, False], [1, 0]),
        ([1, None, nan, pd.NA, "NA", "2.5", np.ma.masked], [1, nan, nan, nan, nan, 2.5, nan]),
        ([[1, 2, 3], (4, 5, 6)], [[1, 2, 3], [4, 5, 6]]),
        (np.asfortranarray([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, nan]),
        ([np.ma.array([1, 2], mask=[0, 1]), np.array([3, 4])], [[1, nan], [3, 4]]),
        (pd.Series([1, None], dtype="Int64"), [1, nan]),
        (pd.Series([True, None], dtype="boolean"), [1, nan]),
        (pd.DataFrame({"a": [1, 2], "b": [True, False]}), [[1, 1], [2, 0]]),
    ],
)
def test_values(value, expected):
    array = read_data({"x": value}).arrays["x"]
    assert_array_equal(array, np.array(expected, dtype=float), strict=True)
    assert type(array) is np.ndarray
    assert not array.flags.writeable


def test_arrays_are_copied():
    mine = np.ones(2)
    data = read_data({"x": mine})
    mine[0] = 5
    assert_array_equal(pickle.loads(pickle.dumps(data)).arrays["x"], [1, 1])


def test_levels():
    size = pd.Categorical(["low", None, "high", "low", "low"], categories=["low", "mid", "high"])
    data = read_data(pd.DataFrame({"size": size, "name": ["b", "Marker 1", "É", "B", None]}))
    assert data.labels == {"size": ("low", "mid", "high"), "name": ("b", "B", "É", "Marker 1")}
    assert_array_equal(data.arrays["size"], [1, nan, 3, 1, 1])
    assert_array_equal(data.arrays["name"], [1, 4, 3, 2, nan])


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([[1, 2], [3]], "differ in length"),
        ([1, [2]], "differ in length"),
        ([1, "2.o", 3], "`2.o` (element [2])"),
        (["12%", "15%"], "plain number"),
        (["2024-01-15"], "date"),
        (["15 Jan 2024"], "date"),
        (pd.Series(pd.to_datetime(["2024-01-15"])), "dates"),
        (np.array([1], dtype="timedelta64[ns]"), "dates"),
        ([1j], "complex"),
        ({"a": 1}, "named parts"),
        (10**400, "limit"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_unreadable_entry_spares_the_others(value, words):
    data = read_data({"bad": value, "good": 1})
    assert list(data.arrays) == ["good"]
    assert words in str(data.unreadable["bad"])


def test_limits():
    endless = []
    endless.append(endless)
    for value in (range(10**12), [[0] * 10**4] * 10**4, np.broadcast_to(0, (10**6, 10**6)), endless):
        with pytest.raises(DataError, match="limit"):
            read_data({"x": value})


def test_several_sources(save):
    earlier = read_data({"N": 2, "g": ["b", "a"], "bad": {}})
    data = read_data([earlier, str(save('{"N": 2, "Y": [[1, null], [3, 4]]}')), None])
    assert_array_equal(data.arrays["Y"], [[1, nan], [3, 4]])
    assert (data.labels, list(data.unreadable)) == ({"g": ("a", "b")}, ["bad"])
    with pytest.raises(DataError, match="`N` is given twice"):
        read_data([earlier, {"N": 3}])
    with pytest.raises(DataError, match="no names"):
        read_data([1, 2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"N": 1,\n "y": [NA]}', "line 2.*null"),
        ('{"N": 1, "N": 2}', "twice"),
        ("[1, 2]", "no names"),
        ('[{"y": 1}, {"y": 2}]', "2 separate sets"),
        ("[" * 100_000, "limit"),
        ("[" + "9" * 5000 + "]", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json(save, text, words):
    with pytest.raises(DataError, match=words):
        read_data(save(text))


def test_pandas_is_not_imported_without_need(save):
    script = (
        "import sys, fullcond.data as d; d.read_data([{'g': ['a']}, *sys.argv[1:]]); sys.exit('pandas' in sys.modules)"
    )
    files = [save('{"y": [1]}', "y.json"), save("N <- 1", "N.R")]
    assert subprocess.run([sys.executable, "-c", script, *files], check=False).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        'list(list(a = 1, .RNG.name = "base::Super-Duper"), list(a = 2, .RNG.seed = 3))',
        "# chain 1\nlist(a = 1)\n# chain 2\nlist(a = 2)",
        "one <- list(a = 1); two <- list(a = 2); inits <- list(one, two)",
        '[{"a": 1}, {"a": 2}]',
    ],
)
def test_initial_values_for_each_chain(save, text):
    assert read_inits(save(text)) == [{"a": 1}, {"a": 2}]


def test_initial_values_from_a_list(save):
    assert read_inits([{"a": 1}, save('".RNG.seed" <- 1\n"a" <- 2')]) == [{"a": 1}, {"a": 2}]
    for source in ({"a": "high"}, {"a": [[1], [1, 2]]}, save("list(a = )"), 3):
        with pytest.raises(InitError):
            read_inits(source)
