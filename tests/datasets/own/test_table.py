import numpy as np
import pytest
from caps import capped
from damage import damaged
from hypothesis import given, settings
from hypothesis import strategies as st
from own_data import open_own

from elmsign.datasets import tables
from elmsign.datasets.numerals import number, whole_number
from elmsign.errors import DataError, ElmsignError, UsageError

CLEAN = "a,b,label\n1.5,2000.25,stop\n-0.125,3,café\n4,5,stop\n"
VALUES = [[1.5, 2000.25], [-0.125, 3], [4, 5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def opened(tmp_path):
    def open_text(content, **options):
        path = tmp_path / "table.CSV"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_own(path, **options)

    return open_text


SAVED = {
    "clean": CLEAN,
    "spreadsheet": "\ufeffSigns, 2024;;\r\n;;\r\n" + GERMAN.replace("\n", "\r\n") + ";;\r\n",
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "padded": CLEAN.replace(",", " , ").replace("\n", " ,\n  \n"),
    "quoted": '"a", "b" ,"Label"\n"1,5","2000,25",stop\n"-0,125",3,café\n4,5,stop',
    "details above": "sep=,\nExported,2024-01-02\n" + CLEAN,
    "fenced": f"```csv\n{CLEAN}```\n",
    "thousands points": GERMAN.replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("2000", "2\u00a0000"),
    "thousands commas": CLEAN.replace("2000.25", '"2,000.25"'),
    "typography": CLEAN.replace("-", "−").replace("é", "e\u0301").replace("1.5", "１５e-1"),
    "row numbers": ",a,b,label\n0,1.5,2000.25,stop\n1,-0.125,3,café\n2,4,5,stop\n",
    "ids and remarks": "Id,a,b,label,Note\n1,1.5,2000.25,stop,ok\n2,-.125,3,café\n3,4,5,stop,\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_saving_gives_the_same_data(opened, content):
    data = opened(content)
    assert data.train.read().tolist() == VALUES
    assert (data.schema.columns, data.class_ids, data.class_names) == (
        ("a", "b"),
        (0, 1),
        ("café", "stop"),
    )
    assert data.train.labels.tolist() == [1, 0, 1]
    assert data.train.names.tolist() == ["1", "2", "3"]
    assert (data.kind, data.origin, data.test) == ("table", "own", None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *[
            (CLEAN.replace(",3,", f",{v},"), "row 3, column 'b': .* not a finite number")
            for v in ("inf", "1e999", "1_0", "ca. 3", "10²", "3\0004")
        ],
        (CLEAN.replace("café", ""), "row 3, column 'label': .*missing"),
        (CLEAN.replace(",3,", ",3,5,"), "row 3: 4 cells"),
        (CLEAN.replace("café", '"café'), "row 3: a quotation mark"),
        (CLEAN.replace("café", "Stop"), "'stop' in row 2, and 'Stop' in row 3"),
        (CLEAN + "5.375,2008.25,Total", "row 5: 'Total' is a row of totals"),
        (CLEAN.encode("cp1252"), "not in the UTF-8 encoding"),
        (GERMAN.replace(";3;", ";3.5;"), "row 3, column 'b': '3.5' has another decimal mark"),
        ("a;label\n1.234;x\n987;y\n", "row 2, column 'a': '1.234' may be 1.234 or 1234"),
        ('a,label\n"1,234",x\n987,y\n', "may be 1234 or 1.234"),
        ("a,A ,a,label\n1,2,3,x\n", "2 columns named 'a'"),
        ("a,,label\n1,2,x\n", "column 2: the column has no name"),
        ("1,2,x\na,b,label\n3,4,y\n", "data in row 1, above the column names"),
        ("a,label\n1,0\n2,1\n3,l\n", "label 'l' in row 4"),
        ("a,label\n" + "".join(f"1,{i}.5\n" for i in range(30)), "measurements"),
        ("a,b,label\n" + "1,2,x\n" * 300 + "1,z,y\n", "row 302, column 'b'"),
        ("a,label\nred,x\n", "no column of numbers"),
        ("a,b,label\n", "no rows below"),
        ("", "no rows"),
        (b"PK\x03\x04....", "damaged"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_tables_are_named_with_the_cause(opened, content, message):
    with pytest.raises(DataError, match=rf"table\.CSV.*{message}"):
        opened(content)


def test_a_column_of_words_is_left_out_aloud(opened, caplog):
    assert opened("a,colour,label\n1,red,x\n2,blue,y\n").schema.columns == ("a",)
    assert "'colour'" in caplog.text


def test_whole_number_labels_are_class_ids(opened):
    data = opened("0,1,target\n1,1,10\n1,1,-1\n1,1,02\n1,1,2.0\n1,1,1.0e+01\n")
    assert (data.class_ids, data.class_names) == ((-1, 2, 10), ("-1", "2", "10"))
    assert data.train.labels.tolist() == [2, 0, 1, 1, 2]


def test_single_letters_keep_their_case_and_one_class_is_accepted(opened):
    assert opened("x,class\n1,a\n2,A\n").class_names == ("A", "a")
    assert opened("x,class\n1,=a\n").class_names == ("=a",)


def test_label_and_group_columns_are_found_by_name(opened):
    text = "Sign Type,x,Site\nu,1,7\nv,2,8\nu,3,7.0\n"
    data = opened(text, label_column="sign_type", group_column="SITE")
    assert (data.schema.columns, data.train.groups.tolist()) == (("x",), [0, 1, 0])
    again = opened(text, label_column="Sign Type", group_column="Site", columns=("x",))
    assert again.train.groups.tolist() == [0, 1, 0]
    with pytest.raises(UsageError, match=r"label_column.*'Sign Type', 'x', 'Site'"):
        opened(text)
    with pytest.raises(DataError, match="Did you mean 'Sign Type'"):
        opened(text, label_column="Sign Typo")
    with pytest.raises(UsageError, match="label_column"):
        opened("x,label,class\n1,a,b\n")


def test_a_models_columns_are_matched_by_name(opened):
    data = opened("B,extra,label,A\n1,9?,x,2\n", columns=("a", "b"))
    assert (data.train.read().tolist(), data.schema.columns) == ([[2, 1]], ("a", "b"))
    with pytest.raises(DataError, match="no column 'c'"):
        opened(CLEAN, columns=("a", "c"))
    with pytest.raises(DataError, match="no column 'site'"):
        opened(CLEAN, columns=("a", "b"), group_column="site")


def test_checksums_follow_the_content(opened):
    assert opened(CLEAN).checksums == opened(CLEAN).checksums
    assert opened(CLEAN).checksums != opened(CLEAN.replace("4", "6")).checksums


@pytest.mark.parametrize(
    ("module", "limit"),
    [(tables, "MAX_BYTES"), (tables, "MAX_LINE"), (tables, "MAX_VALUES")],
)
def test_limits_are_enforced(opened, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(DataError, match="past the limit"):
        opened(CLEAN)


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(-(10**17), 10**17))
def test_numbers_survive_both_spellings(value, whole):
    assert number(repr(value), ".") == number(repr(value).replace(".", ","), ",") == value
    grouped = f"{value:,.4f}"
    swapped = grouped.translate(str.maketrans(",.", ".,"))
    assert number(grouped, ".") == number(swapped, ",") == float(f"{value:.4f}")
    assert whole_number(f"{whole:05}") == whole_number(f"{whole}.0") == whole


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_damage_is_refused_or_stays_in_its_rows(opened, separator, mark):
    values = np.random.default_rng(0).normal(size=(30, 3)).round(4).tolist()
    lines = ["a|b|c|label"] + [f"{a}|{b}|{c}|{i % 3}" for i, (a, b, c) in enumerate(values)]
    content = "\n".join(lines).replace(".", mark).replace("|", separator).encode()
    refused = 0
    with capped(20, 256):
        for copy in damaged(content, 400):
            try:
                data = opened(copy, columns="abc")
            except ElmsignError as error:
                assert "table.CSV" in str(error)
                refused += 1
                continue
            # Text has no checksum, so a changed digit is another number. Whole lines must hold.
            whole = set(copy.splitlines())
            kept = [
                v for v, line in zip(values, content.splitlines()[1:], strict=True) if line in whole
            ]
            read = data.train.read().tolist()
            assert [row for row in read if row in kept] == kept
            assert len(read) <= len(kept) + 2
    assert 100 < refused < 400


def test_padding_inside_a_quoted_cell_is_kept(opened):
    assert opened('a,label\n1,"q"" ,z" \n2,b\n').class_names == ("b", 'q" ,z')
