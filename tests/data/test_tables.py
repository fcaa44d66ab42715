"""CSV, Excel and WinBUGS's rectangular files."""

import openpyxl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fullcond.data import read_data
from fullcond.errors import DataError


def assert_is_the_sample(data):
    assert_array_equal(data.arrays["dose"], [0.5, nan, -1.125])
    assert_array_equal(data.arrays["town"], [2, 1, 2])
    assert data.labels == {"town": ("New York", "None")}
    assert not data.unreadable


@pytest.mark.parametrize(
    "text",
    [
        "town,dose\nNone,0.5\nNew York,\nNone,-1.125",
        "\ufefftown,dose\r\nNone,.5\r\nNew York,NA\r\nNone,\u22121.125\r\n\r\n",
        "My trial\ntown, dose\nNone, 0.5\nNew York, n/a\nNone, -1.125\n",
        "sep=;\ntown;dose;\nNone;0,5;\n;;\nNew York;.;\nNone;-1,125;\n",
        "Trial,\n,\ntown,dose\nNone,5e-1\nNew York,NaN\nNone,-1.125\n",
        "town\tdose\nNone\t0,5\nNew York\t\nNone\t-1,125\n",
        '"","town","dose"\n"1","None",0.5\n"2","New York",NA\n"3","None",-1.125\n',
        '"town" "dose"\n"1" "None" 0.5\n"2" "New York"   NA\n"3" "None" -1.125\n',
    ],
)
@pytest.mark.parametrize("name", ["trial.CSV", "trial.txt"])
def test_tables_as_people_save_them(save, text, name):
    assert_is_the_sample(read_data(save(text, name)))


def test_one_column_of_labels(save):
    data = read_data(save("town\nSan José\nSan Josè\n", "towns.csv", "latin-1"))
    assert sorted(data.arrays["town"]) == [1, 2]


def test_accents_from_excel_on_windows_number_the_levels_as_in_utf_8(save):
    data = read_data(save("town\nÉvry\nDijon\nŒuilly\n", "towns.csv", "cp1252"))
    assert data.labels == {"town": ("Dijon", "Évry", "Œuilly")}


def test_a_missing_value_in_a_lone_column_keeps_its_place(save):
    assert_array_equal(read_data(save('y\n1.5\n""\n2\n', "y.csv")).arrays["y"], [1.5, nan, 2])


def test_labels_that_look_alike(save):
    data = read_data(save("town,x\nJos\u00e9,1\nJose\u0301,2\nLeeds,3\nLEEDS.,4\n", "towns.csv"))
    assert_array_equal(data.arrays["town"], [1, 1, 2, 3])
    assert "`Leeds` and `LEEDS.` count as two levels" in data.notes[0]


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Cover sheet"])
    sheet = book.create_sheet("Trial")
    for row in [["Doses"], [], ["town", "dose"], ["None", 0.5], ["New York", None], ["None", -1.125]]:
        sheet.append(row)
    book.save(tmp_path / "trial.XLSX")
    data = read_data(tmp_path / "trial.XLSX")
    assert_is_the_sample(data)
    assert "`Trial`" in data.notes[-1]
    sheet["B5"] = "#DIV/0!"
    book.save(tmp_path / "trial.XLSX")
    assert "line 5" in str(read_data(tmp_path / "trial.XLSX").unreadable["dose"])


@pytest.mark.parametrize("header", ['"Y[,2]","Y[,1]"', "Y[,2],Y[,1]"])
def test_columns_make_a_matrix(save, header):
    assert_array_equal(read_data(save(f"{header}\n2,1\n4,3\n6,5", "Y.csv")).arrays["Y"], [[1, 2], [3, 4], [5, 6]])


def test_rectangular_files_each_give_some_columns(save):
    first = save("list(N = 2)\nage[] Y[,1] Z[,1,2] # name\n8 1 7 # Ann\n9\tNA 7\nEND\n\n", "one.txt")
    data = read_data([first, save("Y[, 2] Y[,3]\r\n2 3\r\n5 6", "two.txt")])
    assert_array_equal(data.arrays["Y"], [[1, 2, 3], [nan, 5, 6]])
    assert_array_equal(data.arrays["Z"], [[[nan, 7]], [[nan, 7]]])
    assert (data.arrays["N"], data.arrays["age"].tolist()) == (2, [8, 9])
    assert data.notes == ("Some columns of `Z` were not given, so their values count as missing.",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("n,x\n1,2.5\n\n2,2.o\n", "`2.o` (line 4)"),
        ('n,x\n1,"1,500"\n', "thousands"),
        ("n;x\n1;1.500\n", "thousands"),
        ("n\tx\n0,5\t1.500\n", "thousands"),
        ("n,x\n1,01/02/2024\n", "date"),
        ("n,x\n1,1_000\n2,3\n", "not a number"),
    ],
)
def test_a_doubtful_column_does_not_become_levels(save, text, words):
    data = read_data(save(text))
    assert list(data.arrays) == ["n"]
    assert words in str(data.unreadable["x"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "No data"),
        ("1,2\n3,4\n", "line of names"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "Line 3 has 2"),
        ("a,b\n1,2,5\n2,3,5\n", "Line 2 has 3"),
        ("a,b\n" + "1,2\n" * 200 + "1,2,3\n", "Line 202"),
        ('a,b\n1,2\n"3,4\n5,6\n', "Line 3 cannot be read"),
        ("a,b\nx,2\nTotal,2\n", "Line 3 starts with `Total`"),
        ("a[] b[]\n1 2\n3\nEND\n", "Line 3 has 1"),
        ("a[]\n1\nEND\nlist(mu = 0)\n", "line 4"),
        ("Y[,999999999]\n1\n", "limit"),
        ("a\0,\0b\0", "UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_refusals(save, text, words):
    with pytest.raises(DataError, match=words):
        read_data(save(text))
