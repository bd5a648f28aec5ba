"""The same table, saved in many ways."""

import pytest

from bench.contracts import InputError

HEADER = "depth,site,mass,y\n"
BODY = "1.5,Old Town,2000,3.25\n-2,Zürich,,1\n4.25,Old Town,1250,-7.5\n0.5,Zürich,30,2\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "depth": [1.5, -2, 4.25, 0.5],
    "site": ["Old Town", "Zürich", "Old Town", "Zürich"],
    "mass": [2000, None, 1250, 30],
    "y": [3.25, 1, -7.5, 2],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BLANK_SEPARATED = CLEAN.replace("Old Town", '"Old Town"').replace(",,", ",?,")
SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without its mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": BLANK_SEPARATED.replace(",", "  \t"),
    "commented header": "# " + BLANK_SEPARATED.replace(",", " "),
    "header among comments": "# Survey\n# columns: depth site mass y\n#\n# By us, 2024\n" + BODY,
    "header with commas above blanks": "#depth, site, mass, y\n"
    + BLANK_SEPARATED.removeprefix(HEADER).replace(",", " "),
    "spaces after commas": CLEAN.replace("Old Town", '"Old Town"').replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("2000", "2.000").replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("2000", "2\u202f000,0"),
    "thousands commas": CLEAN.replace("2000", '"2,000"').replace("1250", '"1,250"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Survey of 2024, final\n\n" + CLEAN,
    "metadata": "Station,12,,\nExported by,me,,\n,,,\n" + CLEAN,
    "comments": "# units: m, -, kg, s\n" + CLEAN.replace("0.5,Z", "# checked\n0.5,Z"),
    "units row": HEADER + "m,,kg,s\n" + BODY,
    "group row": "Inputs,Inputs,Inputs,Output\n" + CLEAN,
    "merged names": "depth,,Weight,\n,site,mass,y\n" + BODY,
    "empty rows": CLEAN.replace("\n-2", "\n\n  \n,,,\n-2") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "footer": CLEAN + "\nSource: our survey, 2024\n\x1a",
    "total": CLEAN + ",Total,3280,-1.25\n",
    "a block of summaries": CLEAN + ",Mean,1093.3,-0.31\n,Max,2000,3.25\n",
    "row names": "," + HEADER + "".join(f"{n},{x}\n" for n, x in enumerate(BODY.splitlines())),
    "row names without a header cell": HEADER
    + "".join(f"r{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "row names last, under a row of units": "depth,site,mass,y,\nm,-,kg,s,-\n"
    + "".join(f"{line},{n}\n" for n, line in enumerate(BODY.splitlines())),
    "markdown": (HEADER + "---,---,---,---\n" + BODY).replace(",", " | "),
    "quoted line break": CLEAN.replace("Old Town", '"Old\nTown"'),
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_saved_table_reads_as_the_clean_one(read, cells, variant):
    assert cells(read(SAVED[variant], target=" Y")) == EXPECTED


@pytest.mark.parametrize("variant", ["metadata", "comments", "units row", "group row"])
def test_the_header_is_found_without_the_targets_name(read, cells, variant):
    assert cells(read(SAVED[variant])) == EXPECTED


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        ("title", "Skipped 1 line above the data, from line 1 ('Survey of 2024, final')."),
        ("total", "Skipped 1 line below the data, from line 6 ('Total'); `footer` overrides that."),
        ("cp1252", "Decoded the text as cp1252; `encoding` overrides that."),
        ("decimal commas", "Read decimal commas in 2 columns: 'y', 'depth'."),
    ],
)
def test_what_was_done_is_noted(read, variant, note):
    assert read(SAVED[variant], target="y").notes == [note]


def test_a_clean_table_needs_no_note_and_names_its_source(read, tmp_path):
    table = read(CLEAN, target="y")
    assert (table.notes, table.sources) == ([], [str(tmp_path / "table.csv")])


def test_either_of_two_header_rows_can_name_the_target(read, cells):
    saved = "T01,H02,P03\nきょうの気温,きのうの湿度,価格\n1,2,3\n4,6,5\n".encode("cp932")
    assert cells(read(saved, target="P03")) == {"T01": [1, 4], "H02": [2, 6], "P03": [3, 5]}
    assert cells(read(saved, target="価格")) == {
        "きょうの気温": [1, 4],
        "きのうの湿度": [2, 6],
        "価格": [3, 5],
    }


@pytest.mark.parametrize("target", [0, "0", "-4", "Column 0"])
def test_without_a_header_columns_go_by_position(read, cells, target):
    expected = {f"column {at}": values for at, values in enumerate(EXPECTED.values())}
    table = read(BODY, target=target)
    assert (cells(table), table.target.name) == (expected, "column 0")


@pytest.mark.parametrize("names", ["2019,2020,2021", "0,1,2", "fat,850.5,852"])
def test_a_header_may_be_numbers(read, cells, names):
    first, second, third = names.split(",")
    table = read(f"{names}\n1.5,2,3\n4,6,5\n", target=first)
    assert cells(table) == {first: [1.5, 4], second: [2, 6], third: [3, 5]}


def test_settings_override_what_is_found(read, cells):
    saved = "заметка\n7:3\n1,250:2\n2,500:5\n".encode("cp1251")
    settings = {"encoding": "cp1251", "separator": ":", "decimal": ",", "header": "2"}
    assert cells(read(saved, **settings)) == {"7": [1.25, 2.5], "3": [2, 5]}
    table = read("2019,2020\n1,2\n", header="none")
    assert cells(table) == {"column 0": [2019, 1], "column 1": [2020, 2]}


def test_repeated_and_blank_names_are_made_distinct(read, cells):
    saved = "a,a,,y\n1,2,3,4\n5,6,8,7\n"
    assert list(cells(read(saved))) == ["a", "a (2)", "column 2", "y"]
    with pytest.raises(InputError, match="columns 0 and 1 are both named 'a'"):
        read(saved, target="a")


def test_an_unlabelled_row_of_sums_is_no_data(read, cells):
    table = read("a,y\n1,2\n2,1\n4,5\n3,1\n1,1\n2,2\n13,12\n")
    assert cells(table)["y"] == [2, 1, 5, 1, 1, 2]


def test_a_last_row_that_only_sounds_like_a_summary_is_kept(read, cells):
    table = read("grade,y\nAverage,1\nGood,2\nGood,4\nAverage,3\n")
    assert cells(table)["y"] == [1, 2, 4, 3]


@pytest.mark.parametrize(
    ("saved", "settings", "message"),
    [
        ("", {}, "is empty"),
        (",,\n \n", {}, "is empty"),
        (HEADER, {}, "no rows of data"),
        ("y\n1\n2\n", {}, "only one column.*`separator`"),
        (CLEAN.replace(",,1", ",1"), {}, "line 3 has 3 cells where the table has 4"),
        (CLEAN.replace("4.25", "4,25"), {}, "line 4 has 5 cells"),
        (CLEAN + "1,Zür", {}, "line 6 has 2 cells"),
        ("a,y\n1,2,3\n4,4,1\n5,5,5\n", {}, "has 2 names, but line 2 has 3 cells"),
        ('a,y,n\n1,2,u\n2,5,"v\n4,4,u\n', {}, "line 3: a quote .* is not closed"),
        ("1,oops,3\n2,5,9\n4,4,1\n", {}, "line 1 .* mixes names and numbers. Set `header`"),
        ("a,b,y\n<0.5,<0.1,<1\n1,2,3\n4,6,5\n", {}, "line 2, column 'y': '<1'"),
        ("<0.5,<0.1,<1\n1,2,3\n4,6,5\n", {}, "line 1, column 'column 2': '<1'"),
        ("a,b,c,y\nlow,high,trace,7\n1,2,2,3\n4,6,1,5\n", {}, "line 2, column 'a': 'low'"),
        (CLEAN + ",Total,77,5\n", {}, r"line 6 .*Set `footer` to 6"),
        ("dose,y\n1,2\n2,3\n3,5\nMax,9\n", {}, r"line 5 \('Max'\) could be data"),
        ("who,x,y\nAl,1,2\nBo,5,7\nMax,5,7\n", {}, r"line 4 \('Max'\) could be data"),
        (CLEAN, {"footer": 2}, "no row is left"),
        (CLEAN, {"target": "dept"}, "no column 'dept'.*Did you mean 'depth'"),
        (CLEAN, {"target": "4"}, "positions run from 0 to 3"),
        (CLEAN, {"drop": "z"}, "no column 'z', which `drop` names"),
        (CLEAN, {"target": "y", "drop": ["Y"]}, "is the target, so `drop`"),
        ("Ab,aB,c\n1,2,3\n2,1,4\n", {"target": "ab"}, "could be any of 'Ab', 'aB'"),
        (CLEAN, {"header": 9}, "`header` is 9"),
        (CLEAN, {"header": "0"}, "`header` must be"),
        (CLEAN, {"separator": ";;"}, "`separator` must be"),
        (CLEAN, {"decimal": "x"}, "`decimal` must be"),
        (CLEAN, {"encoding": "hex"}, "`encoding` 'hex' is not known"),
        (CLEAN, {"encoding": "ascii"}, "is not ascii text.*`encoding`"),
        (CLEAN, {"sheet": "a"}, "not a workbook"),
    ],
)
def test_refusals_name_the_cause(read, saved, settings, message):
    with pytest.raises(InputError, match=message):
        read(saved, **settings)


def test_a_last_row_named_max_is_data(read, cells):
    assert cells(read("who,x,y\nAl,1,2\nBo,5,7\nCy,2,1\nMax,3,4\n"))["y"] == [2, 7, 1, 4]


@pytest.mark.parametrize(("footer", "expected"), [(5, [2, 7, 1]), ("none", [2, 7, 1, 4])])
def test_footer_settles_a_doubtful_last_row(read, cells, footer, expected):
    saved = "firm,x,y\nBP,1,2\nEni,5,7\nShell,2,1\nTotal,3,4\n"
    assert cells(read(saved, footer=footer))["y"] == expected


@pytest.mark.parametrize("header", ["None", None])
def test_no_header_may_be_said_in_pythons_way(read, cells, header):
    assert cells(read("2019,2020\n1,2\n", header=header))["column 0"] == [2019, 1]


def test_comments_that_name_no_columns_leave_them_to_their_positions(read, cells):
    saved = "# Monthly means, from 1958 on\n#      decimal  monthly\n#  date  average\n"
    saved += "1958 3 8.2 315.7\n1958 4 8.3 317.4\n"
    assert cells(read(saved, target=3))["column 3"] == [315.7, 317.4]
    with pytest.raises(InputError, match="Give the column's position"):
        read(saved, target="average")
