"""One table, saved in many ways, must give the same numbers or a message with the fix."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbfgen.errors import InputError
from rbfgen.table import read_training_data

NAMES = ["speed (rpm)", "oil temp", "flow"]
ROWS = [
    [f"{900 + 137 * n}", f"{(n * 7 % 12 - 3) * 1.25:.2f}", f"{1000.5 + n * n:.3f}"]
    for n in range(12)
]
VALUES = np.array(ROWS, float)


def text(rows=ROWS, names=NAMES, separator=",", cell=str):
    lines = [separator.join(names)] if names else []
    return "".join(f"{line}\n" for line in lines + [separator.join(map(cell, r)) for r in rows])


def edited(line, replacement):
    lines = text().splitlines(keepends=True)
    lines[line - 1] = replacement
    return "".join(lines)


def with_first_column(name, cell, separator=","):
    return text([[cell(n), *row] for n, row in enumerate(ROWS)], [name, *NAMES], separator)


def with_comma(cell):
    return cell.replace(".", ",")


def grouped(cell):
    return f"{float(cell):,.{len(cell.partition('.')[2])}f}"


CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "clean": CLEAN,
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "semicolons": text(separator=";"),
    "comma and space": text(separator=", "),
    "comma and tab": text(separator=",\t"),
    "decimal commas": text(separator=";", cell=with_comma),
    "decimal commas and tabs": text(separator="\t", cell=with_comma),
    "quoted decimal commas": text(cell=lambda cell: f'"{with_comma(cell)}"'),
    "aligned decimal commas": text(separator="   ", cell=with_comma),
    "thousands commas": text(cell=lambda cell: f'"{grouped(cell)}"'),
    "thousands points": text(separator=";", cell=lambda c: grouped(c).translate({44: 46, 46: 44})),
    "thousands spaces": text(separator=";", cell=lambda c: grouped(c).translate({44: 160, 46: 44})),
    "exponents": text(cell=lambda cell: f"{float(cell):.18e}"),
    "hexadecimal": text([[hex(int(row[0])), *row[1:]] for row in ROWS]),
    "unit in each cell": text([[f"{a} rpm", f"{b}°C", c] for a, b, c in ROWS]),
    "unit and decimal commas": text([[a, f"{b} C", c] for a, b, c in ROWS], NAMES, ";", with_comma),
    "rows in quotes": "[Data]\n" + "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "footnote": CLEAN + "\nMeasured on rig 2\n",
    "header and units again": f"{HEADER}\nrpm,°C,L/min\n".join(
        ["", text(ROWS[:5], None) + "Run 2,,\n", text(ROWS[5:], None)]
    ),
    "longer list of settings": "".join(f"gain {n},{n}\n" for n in range(30)) + CLEAN,
    "column of N/A": with_first_column("spare", lambda n: "N/A", "\t"),
    "dashes before the first date": with_first_column(
        "GPS", lambda n: f"Thu Jan 02 10:00:{n:02} GMT+01:00 2020" if n > 2 else "-"
    ),
    "R row names": text(
        [[f'"{3 * n + 2}"', *row] for n, row in enumerate(ROWS)], [f'"{n}"' for n in NAMES], " "
    ),
    "R row names without quotes": text([[str(n), *r] for n, r in enumerate(ROWS, 1)], NAMES, "\t"),
    "LabVIEW": "LabVIEW Measurement\t\nWriter_Version\t2\n\t\nChannels\t3\t\t\t\n"
    + "Samples\t12\t12\t12\t\nX0\t0.0\t0.0\t0.0\t\n***End_of_Header***\t\t\t\t\n"
    + text([["", *row] for row in ROWS], ["X_Value", *NAMES, "Comment"], "\t"),
    "labels in each cell": text([map("{}:{}".format, NAMES, row) for row in ROWS], None),
    "full-width digits": text(cell=lambda cell: "".join(chr(ord(c) + 0xFEE0) for c in cell)),
    "typographic minus": CLEAN.replace("-", "−"),
    "aligned": text(names=[n.rjust(13) for n in NAMES], separator="", cell=lambda c: c.rjust(13)),
    "aligned with no-break spaces": text(separator="\u00a0\u00a0"),
    "spaces and quoted names": text(names=[f'"{name}"' for name in NAMES], separator=" "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file character": CLEAN + "\x1a",
    "padded with zero bytes": CLEAN + "\0" * 300,
    "title": "Pump test, rig 2\n\n" + CLEAN,
    "padded title": "Pump test,,\nRows,12,\n,,\n" + CLEAN,
    "title over spaces": "Pump test 2 of 7, cold oil\n" + text(separator="  "),
    "boot messages": "ets Jul 29 2019 12:21:46\nrst:0x1 (POWERON),boot:0x13\nready\n" + CLEAN,
    "separator hint": "sep=;\n" + text(separator=";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "commented header": f"# {CLEAN}",
    "remark": CLEAN + "# stopped by the operator\n",
    "units row": f"{HEADER}\nrpm,°C,L/min\n{BODY}",
    "partial units row": f"{HEADER}\n,°C,\n{BODY}",
    "ruled header": f"{HEADER}\n---,---,---\n{BODY}",
    "group row": "inputs,,output\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n", 4) + ",,\n  \n",
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "separator after values only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header again": text(ROWS[:5]) + text(ROWS[5:]),
    "totals": with_first_column("date", lambda n: f"2024-03-{n + 1:02}") + "Total,19842,30,12512\n",
    "cut between cells": CLEAN + "2544,3.",
    "cut in the last cell": CLEAN + "2544,3.75,11",
    "cut after a separator": CLEAN + "2544,3.75,",
    "ISO time": with_first_column("when", lambda n: f"2024-03-01T10:{n:02}:00+01:00"),
    "local date": with_first_column("Datum", lambda n: f"{n + 1}.03.2024 10:00"),
    "written date": with_first_column("day", lambda n: f"{n + 1} Jan 2024", "\t"),
    "aligned time": with_first_column("when", lambda n: f"2024-03-01 10:{n:02}:00", "  "),
    "milliseconds": with_first_column("time_ms", lambda n: str(5000 + 101 * n)),
    "row number": with_first_column("#", lambda n: str(n + 1)),
    "pandas index": with_first_column("", lambda n: str(n * 5 % 12)),
    "serial monitor": "".join(
        f"10:15:{n:02}.250 -> {x}\n" for n, x in enumerate(CLEAN.splitlines())
    ),
    "terminal colours": "".join(f"\x1b[0;32m{line}\x1b[0m\n" for line in CLEAN.splitlines()),
}


def assert_clean(data, names=NAMES):
    assert data.input_names + data.output_names == names
    np.testing.assert_array_equal(np.hstack([data.X, data.y]), VALUES)


@pytest.mark.parametrize("way", SAME)
def test_gives_the_clean_table(read, way):
    assert_clean(read(SAME[way]))


@pytest.mark.parametrize(
    ("way", "note"),
    [
        ("title", "by line: 1."),
        ("totals", "by line: 14."),
        ("cut in the last cell", "Dropped line 14"),
        ("milliseconds", "Not used (timestamp): column 'time_ms'"),
        ("ISO time", "Not used (timestamp): column 'when'"),
        ("row number", "Not used (row number): column '#'"),
        ("thousands commas", "Read 1,037 in column 'speed (rpm)' as 1037"),
    ],
)
def test_says_what_it_left_out_or_assumed(read, way, note):
    assert note in " ".join(read(SAME[way]).notes)


def test_a_clean_table_needs_no_note_unless_an_input_may_be_a_clock(read):
    assert read(text(ROWS[::-1])).notes == []
    assert "rises from row to row" in read(CLEAN).notes[0]


@pytest.mark.parametrize("separator", [",", "\t", " ", "    "])
@pytest.mark.parametrize("above", ["", "log\n", "37.5\n"])
def test_columns_without_a_header_are_numbered(read, separator, above):
    assert_clean(read(above + text(names=None, separator=separator)), ["1", "2", "3"])


def test_single_spaces_with_units_and_decimal_commas(read):
    names = ["speed (rpm)", "temp [C]", "flow"]
    assert_clean(read(text(names=names, separator=" ", cell=with_comma)), names)


def test_names_that_resemble_a_label_or_a_missing_value(read):
    data = read("Na,fault\n" + "1.5,fault\n2.5,ok\n" * 4)
    assert (data.input_names, data.output_names, len(data.X)) == (["Na"], ["fault"], 8)


def test_rows_may_leave_out_a_last_remark(read):
    rows = [[*row, "checked"][: 3 + (n > 3)] for n, row in enumerate(ROWS)]
    assert_clean(read(text(rows, [*NAMES, "remark"]), predict=["flow"]))


def test_the_header_tells_a_label_from_the_number_after_it(read):
    lines = [f"ok {a}   {b}   {c}\n" for a, b, c in ROWS]
    assert_clean(read("state a b c\n" + "".join(lines)), ["a", "b", "c"])


def test_one_column_with_decimal_commas(read):
    assert read("level\n1,5\n2,25\n4,5\n", lags=1).y.tolist() == [[2.25], [4.5]]


def test_aligned_numbers_before_a_quoted_name(read):
    lines = [f'{"   ".join(row)}\t"pump type {n}"\n' for n, row in enumerate(ROWS)]
    assert_clean(read("".join(lines), predict=["3"]), ["1", "2", "3"])


@pytest.mark.parametrize("separator", ["\t", "   "])
def test_labels_keep_their_spaces(read, separator):
    rows = [[*row, f"zone {n % 2}"] for n, row in enumerate(ROWS)]
    data = read(text(rows, [*NAMES, "place"], separator))
    np.testing.assert_array_equal(data.X, VALUES)
    assert data.y.tolist() == ["zone 0", "zone 1"] * 6


@pytest.mark.parametrize(
    ("content", "message", "fix"),
    [
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (f"20 °C\n{CLEAN}".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (
            f"{HEADER}\nshaft,sump,outlet\n{BODY}",
            "line 1 or line 2.*--header-line",
            {"header_line": 1},
        ),
        (CLEAN + "1,ERR,3\n", "line 14, column 'oil temp': 'ERR'", {"missing": ("ERR",)}),
        (CLEAN + "1,1_0,3\n", "line 14, column 'oil temp': '1_0'", {"missing": ("1_0",)}),
        (CLEAN + "1,?,3\n", "line 14 has no value in column 'oil temp'.*--drop-missing", {}),
        (CLEAN + "1,,3\n", "line 14 has no value", {}),
        (CLEAN + "1,1e999,3\n", "line 14, column 'oil temp'", {"missing": ("1e999",)}),
        (CLEAN + "1,-inf,3\n", "line 14 has no value", {}),
        (CLEAN + "1,2\n", "line 14 has 2 cells where the table has 3", {}),
        (CLEAN + "1,2,5,3\n", "line 14 has 4 cells where the table has 3", {}),
        (CLEAN + ",".join(map(str, VALUES.sum(axis=0))) + "\n", "line 14 is the sum", {}),
        (f"{HEADER}\nnan,nan,nan\n{BODY}", "line 2 has no value", {}),
        (f"{HEADER}\n1,ERR,3\n{BODY}", "line 2, column 'oil temp'", {"missing": ("ERR",)}),
    ],
)
def test_the_option_that_a_message_names_settles_it(read, content, message, fix):
    with pytest.raises(InputError, match=message):
        read(content)
    assert_clean(read(content, drop_missing=True, **fix))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows of numbers"),
        (edited(4, '1174,"2.5,1004.5\n'), "line 4 opens a quote"),
        (text(cell=with_comma), "3 names, but the rows have 5"),
        (text(names=["a", "b"]), "2 names, but the rows have 3"),
        (text(names=["0", "1", "2"]), "header or data"),
        (text(names=["410", "435", "460"]), "header or data"),
        ("410,435,kind\n" + "1.5,2.5,a\n3.5,1.5,b\n" * 5, "header or data"),
        (f"{HEADER}\nERR,ERR,ERR\n{BODY}", "line 2, column .*'ERR' is not a number"),
        ("2024,7,1\n" + CLEAN, "--header-line"),
        ("1,ERR,3\n" + BODY, "header or data"),
        (text(names=["a", "a", "y"]), "columns 1, 2 all go by the name 'a'"),
        (text([[f"{row[0]} {'km'[int(row[0]) % 2]}V", *row[1:]] for row in ROWS]), "with text"),
        (text([[f"[10:15:01] {row[0]}", *row[1:]] for row in ROWS]), "numbers with text"),
        (b"\xd0\xcf\x11\xe0 old workbook", "xls"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_refuses_what_it_would_misread(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, drop_missing=True)


def test_dropping_never_hides_a_stray_word(read):
    with pytest.raises(InputError, match="line 5, column 'flow': 'about 3'"):
        read(edited(5, "1,2,about 3\n"), drop_missing=True)


def test_dropped_rows_are_listed(read):
    data = read(edited(3, "1,-999.00,3\n"), drop_missing=True, missing=("-999",))
    assert data.notes == ["Dropped 1 of 12 rows as incomplete, by line: 3."]


@pytest.mark.parametrize(
    ("cell", "as_point", "as_comma"), [("1,250", 1250, 1.25), ("1.250", 1.25, 1250)]
)
def test_decimals_or_thousands_is_asked(read, cell, as_point, as_comma):
    content = f"x;y\n{cell};5\n800;7\n950;12\n"
    with pytest.raises(InputError, match="--decimal"):
        read(content)
    assert read(content, decimal="point").X[0, 0] == as_point
    assert read(content, decimal="comma").X[0, 0] == as_comma


def test_a_last_value_that_may_be_cut_is_not_trusted(read):
    content = "x,y\n" + "".join(f"{n * n},{440 + n * 1.25:g}\n" for n in range(20))
    with pytest.raises(InputError, match=r"line 22 has no line end.*'44'"):
        read(content + "500,44")
    assert read(content + "500,44\n").y[-1] == 44
    assert read(content + "500,449").y[-1] == 449


@pytest.mark.parametrize("quote", ["", '"'])
def test_lines_are_counted_across_batches(read, quote):
    lines = [f"{n % 97}.5,{quote}{n}.25{quote}\n" for n in range(20_000)]
    lines[7000], lines[9000] = "\n", ",\n"
    assert read("x,y\n" + "".join(lines)).y.sum() == sum(range(20_000)) - 16_000 + 19_998 / 4
    lines[15_000] = "oops,1\n"
    with pytest.raises(InputError, match="line 15002, column 'x'"):
        read("x,y\n" + "".join(lines))


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=30),
    st.sampled_from([",", "\t", " ", "|"]),
)
def test_any_double_is_read_exactly(tmp_path_factory, values, separator):
    path = tmp_path_factory.getbasetemp() / "doubles.txt"
    rows = [[repr(value), f"{n}.5"] for n, value in enumerate(values)]
    path.write_text(text(rows, ["x", "y"], separator))
    assert read_training_data(path, keep_outliers=True).X[:, 0].tolist() == values


def test_workbook_with_a_title_margins_dates_and_notes(read, save_workbook):
    rows = [[None, datetime.date(2024, 3, n + 1), *row] for n, row in enumerate(VALUES.tolist())]
    rows[3][3] = with_comma(ROWS[3][1])
    sheet = [[], [None, "Pump test"], [None, "day", *NAMES], *rows[:5], [], *rows[5:]]
    assert_clean(read(save_workbook(notes=[["Rig", 2], ["See next sheet"]], data=sheet)))


def test_workbook_with_two_tables_needs_a_sheet(read, save_workbook):
    path = save_workbook(cold=[NAMES, *VALUES[:4].tolist()], warm=[NAMES, *VALUES.tolist()])
    with pytest.raises(InputError, match="--sheet one of: 'cold', 'warm'"):
        read(path)
    assert_clean(read(path, sheet="Warm"))
    assert_clean(read(path, sheet="2"))


def test_a_stored_number_is_never_taken_for_thousands(read, save_workbook):
    path = save_workbook(data=[["x", "y"], [1.234, "2,5"], [5.678, "3,5"], [9, "4,5"]])
    data = read(path, decimal="comma")
    assert np.hstack([data.X, data.y]).tolist() == [[1.234, 2.5], [5.678, 3.5], [9, 4.5]]


def test_a_formula_without_a_stored_value_is_missing(read, save_workbook):
    path = save_workbook(data=[["x", "y"], [1, 2.5], [2, "=A3*2"], [4, 4.5], [7, 1.5]])
    with pytest.raises(InputError, match="line 3 has no value in column 'y'"):
        read(path)
