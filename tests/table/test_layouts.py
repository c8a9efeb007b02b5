"""The block of data among whatever else a file holds, and advice that can be followed."""

import re
import shlex
import zipfile

import numpy as np
import pytest

from rbfgen.errors import InputError
from tests.table.test_formats import BODY, CLEAN, NAMES, ROWS, VALUES, assert_clean, text

PROSE = """Bench record

About:   A pump was run and its flow was
         noted by hand.
Layout:  2 Inputs (a, b)
         12 Readings

  k1 =   10    1    1.5E+00
  k2 =   20    2    1.5E+00
  k3 =   30    3    1.5E+00

"""
ALIGNED = text(names=None, separator="    ")


@pytest.mark.parametrize("header_line", [None, 12])
@pytest.mark.parametrize("prefix", ["", "Data:  ", "#  ", "// "])
def test_the_header_is_the_line_that_fits_the_block(read, prefix, header_line):
    content = f"{PROSE}{prefix}a    b    c\n{ALIGNED}"
    assert_clean(read(content, header_line=header_line), ["a", "b", "c"])


@pytest.mark.parametrize("header_line", [None, 1])
@pytest.mark.parametrize("content", [f"speed oil temp flow\n{ALIGNED}", f"Data,a,b,c\n{BODY}"])
def test_names_never_shift(read, header_line, content):
    with pytest.raises(InputError, match="4 names, but the rows have 3"):
        read(content, header_line=header_line)


@pytest.mark.parametrize("units", ["second,Volt,Volt", "s,V,A"])
def test_numbered_channels_over_their_units(read, units):
    assert_clean(read(f"x-axis,1,2\n{units}\n{BODY}"), ["x-axis", "1", "2"])


@pytest.mark.parametrize("form", ["a:{},b:{},c:{}", "a:{} b:{} c:{}", "a: {} b: {} c: {}"])
def test_labels_in_the_cells_name_the_columns(read, form):
    content = "".join(f"10:00:00.120 -> {form.format(*row)}\n" for row in ROWS)
    assert_clean(read(content), ["a", "b", "c"])
    with pytest.raises(InputError, match=r"line 13, column 'b': 'd: ?2' is not a number"):
        read(content + form.replace("b", "d").format(1, 2, 3) + "\n")


def test_a_unit_after_a_time_and_a_value(read):
    content = "".join("01/02/2020 10:00:00 {}C, {}C, {}C\n".format(*row) for row in ROWS)
    assert_clean(read(content), ["1", "2", "3"])


def test_files_with_different_units_are_not_joined(read, save):
    files = [save(text([[a, b, c + u] for a, b, c in ROWS]), f"{u}.csv") for u in ("V", "mV")]
    with pytest.raises(InputError, match="is not a number"):
        read(files)


def test_a_name_may_repeat_outside_the_model(read):
    content = text(names=["a", "b", "a"])
    data = read(content, predict=["1"], features=["2"])
    np.testing.assert_array_equal(np.hstack([data.y, data.X]), VALUES[:, :2])
    with pytest.raises(InputError, match="columns 1, 3 all go by the name 'a'"):
        read(content, predict=["a"], features=["2"])


def test_a_header_that_names_only_some_columns(read, save_workbook):
    rows = [[a, c, None, "[", a, ";", b] for a, b, c in VALUES.tolist()]
    sheet = [["adc", "meter"], *rows, *[[None, None, None, "[", 0, ";", "#DIV/0!"]] * 15]
    data = read(save_workbook(data=sheet), features=["adc"], predict=["meter"], drop_missing=True)
    np.testing.assert_array_equal(np.hstack([data.X, data.y]), VALUES[:, [0, 2]])


@pytest.mark.parametrize(
    ("second", "start"),
    [
        (",,\n,,\nmA,,\n" + BODY, 16),
        ("\nCold oil\n" + BODY, 15),
        ("a,b,c\n" + BODY, 14),
        ("\na,b\n1,2\n3,4\n", 15),
        ("\na,b\n" + "1,2\n3,4\n" * 20, 15),
        ("a,b,c,d\n" + "1,2,3,4\n" * 20, 14),
    ],
)
def test_stacked_tables_are_never_merged(read, second, start):
    with pytest.raises(InputError, match=f"a second table starts at line {start}\\."):
        read(CLEAN + second, drop_missing=True, missing=("mA", "a", "b", "c"))


def test_a_message_among_the_rows_is_no_second_table(read):
    assert_clean(read(text(ROWS[:5]) + "retrying\n" + text(ROWS[5:], None), drop_missing=True))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("% made up\n@RELATION demo\n@DATA\n" + BODY, "ARFF"),
        ('{"a": 1, "b": 2}\n' * 9, "JSON"),
        ('[\n {"a": 1, "b": 2}\n]', "JSON"),
        (b"MATLAB 5.0 MAT-file\xff", "MATLAB"),
    ],
)
def test_another_format_is_named(read, content, name):
    with pytest.raises(InputError, match=name):
        read(content)


@pytest.mark.parametrize("column", [1, 2])
def test_a_column_of_formulas_without_values_is_an_error(read, save_workbook, column):
    rows = [[*row[:column], "=A2*2", *row[column + 1 :]] for row in VALUES.tolist()]
    path = save_workbook(data=[NAMES, *rows])
    with pytest.raises(InputError, match=f"'{NAMES[column]}', only a formula with no stored value"):
        read(path, drop_missing=True)
    assert len(read(path, ignore=[NAMES[column]]).X) == 12


def test_a_formula_that_stored_empty_text_is_only_empty(read, save_workbook, tmp_path):
    path = save_workbook(data=[["flag", *NAMES], *(['=""', *row] for row in VALUES.tolist())])
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in book.namelist():
            saved.writestr(name, book.read(name).replace(b"><f>", b' t="str"><f>'))
    assert_clean(read(tmp_path / "saved.xlsx"))


@pytest.mark.parametrize(
    ("content", "advised"),
    [
        (CLEAN.encode("utf-16"), ["--encoding utf-16"]),
        (CLEAN.encode("utf-16-le"), ["--encoding utf-16-le"]),
        (f"20 °C\n{CLEAN}".encode("cp1252"), ["--encoding cp1252"]),
        (bytes(range(256)), []),
        (CLEAN.replace(".", ","), []),
        ("no numbers\nat all\n", []),
        ("id,410,435\n" + text(ROWS[::2] + ROWS[1::2], None), ["--header-line 1"]),
        (f"a b c\nstarting the log now\n{ALIGNED}", ["--header-line 1", "--no-header"]),
    ],
)
def test_only_options_that_work_are_advised(read, content, advised):
    with pytest.raises(InputError) as error:
        read(content)
    assert re.findall(r"--(?:no-header|grid|[a-z-]+ [\w-]+)", str(error.value)) == advised


def test_advice_names_every_stray_word(read):
    content = CLEAN + "1,ERR,3\n1,open,3\n"
    with pytest.raises(InputError) as error:
        read(content)
    words = map(shlex.split, re.findall(r"--missing ('.*?')", str(error.value)))
    assert_clean(read(content, missing=tuple(word for [word] in words), drop_missing=True))


@pytest.mark.parametrize(
    "rows",
    [
        [f"{n}.5,{'12L'[n % 3]}" for n in range(30)],
        [f"{n}.5,{'LR'[n % 2]}" for n in range(30)] + ["L,R"],
        [f"{n}.5,{[1, 2, 9999][n % 3]}" for n in range(90)] + ["9999,1"],
        [f"{n}.5,ok" for n in range(30)] + ["ERR,broken"] * 3,
        [f"{n}.5,{'ab'[n % 2]}" for n in range(30)] + [",broken"] * 3,
    ],
)
def test_advice_never_deletes_a_class(read, rows):
    with pytest.raises(InputError) as error:
        read("x,y\n" + "\n".join(rows) + "\n")
    assert "-missing" not in str(error.value)


def test_a_last_column_that_few_rows_have(read):
    rows = [[*row, "checked"][: 3 + (n == 5)] for n, row in enumerate(ROWS)]
    assert_clean(read(text(rows, [*NAMES, "status"]), predict=["flow"]))


def test_codes_that_start_with_a_digit_are_labels(read):
    content = text([[*row, ["1a", "2b", "3c"][n % 3]] for n, row in enumerate(ROWS)], [*"abcy"])
    assert read(content, task="classification").y.tolist() == ["1a", "2b", "3c"] * 4


def test_a_setting_is_no_header_over_names_that_look_like_units(read):
    assert read("Gain,2\nV,A\n" + text([row[1:] for row in ROWS], None)).output_names == ["A"]


def test_a_header_that_lacks_a_name_is_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="3 names, but the rows have 4"):
        read(text([[f"S{n}", *row] for n, row in enumerate(ROWS)], ["id", "a", "b"]))
