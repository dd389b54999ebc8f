import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.errors import CellcueError
from cellcue.io import tables
from cellcue.io.tables import read_table, table_writer, write_table


@pytest.fixture
def read(tmp_path):
    def read_text(text, required=("name", "x_px"), **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", required, **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "name,x_px\né,1.5\nb,-2\n",
        "\ufeffname;x_px\r\né;1,5\r\nb;-2\r\n",
        "sep=;\nPlate 3, Monday\n\nNAME;X (px);notes\n;;\né;1,5;ok\n\nb;\u22122\n;;\n",
        'Name\tX px\n é \t"1,5"\nb\t-2e0',
        "x_px,name,\n1.5,é,\nx_px,name,\n-2,b,\n",
        "name,x_px\né,1.5\nb,-2\nTotal,-0.5\n",
        "name,x_px\ré,1.5\rb,-2\r",
    ],
)
def test_reads_a_table_however_it_was_saved(read, text):
    assert [(row["name"], row.number("x_px")) for row in read(text)] == [("é", 1.5), ("b", -2)]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("name;x_px\na;1,234\n", 1.234),
        ("name,x_px\na,1.234\n", 1.234),
        ("name;x_px\na;1.234,5\n", 1234.5),
        ("name;x_px\na;1 234,5\n", 1234.5),
        ("name;x_px\na;1.234\nb;0,5\n", 1234),
        ("name;x_px\na;1.234\nb;0.5\n", 1.234),
        ('name,x_px\na,"1,234"\nb,0.5\n', 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_separator(read, text, value):
    assert read(text).rows[0].number("x_px") == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name,x_px\na,"1,234"\n', "line 2: x_px '1,234' could be 1234 or 1.234"),
        ("title\nname,x_px\n\na,nan\n", "line 4: x_px is 'nan'"),
        ("name,x_px\na\n", "line 2: x_px is empty"),
        ("name,x_px\na,1,5\n", "line 2 has 3 cells"),
        ('name,x_px\n"a,1\nb,2\n', "line 2: .* quotation marks"),
        ("name,y\na,1\n", "no column x_px.*has: name, y"),
        ("name,x_px,Name\na,1,b\n", "two columns called name"),
        ("", "no column name, x_px"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(CellcueError, match=message):
        [row.number("x_px") for row in read(text)]


def test_an_alias_yields_to_the_real_name(read):
    aliases = {"title": "name"}
    assert read("title,x_px\na,1\n", aliases=aliases).rows[0]["name"] == "a"
    assert read("title,name,x_px\na,b,1\n", aliases=aliases).rows[0]["name"] == "b"


def test_other_encodings_and_huge_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("name\né\n", encoding="utf-16")
    with pytest.raises(CellcueError, match="CSV UTF-8"):
        read_table(tmp_path / "t.csv", ["name"])
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 4)
    with pytest.raises(CellcueError, match="larger than"):
        read_table(tmp_path / "t.csv", ["name"])


def test_only_what_would_run_as_a_formula_is_changed(tmp_path):
    texts = ["=1+1", "@cmd", "-A1", "-2.5", "+3", "B03", "it's"]
    with table_writer(tmp_path / "t.csv", ["a", "b"]) as writer:
        writer.write([(text, -1) for text in texts])
        writer.write_columns({"a": texts, "b": [-1] * len(texts)})
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == 2 * [[text, "-1"] for text in ["'=1+1", "'@cmd", "'-A1", *texts[3:]]]


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'=\",;\n")),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_what_is_written_is_read_back(tmp_path_factory, text, number):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ["name", "x_px"], [{"name": text.strip(), "x_px": number}])
    (row,) = read_table(path, ["name", "x_px"])
    assert (row["name"], row.number("x_px")) == (text.strip(), number)


def test_a_failed_write_keeps_the_old_table(tmp_path):
    write_table(tmp_path / "t.csv", ["a"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_table(tmp_path / "t.csv", ["a"], ([1 / k] for k in (1, 0)))
    assert (tmp_path / "t.csv").read_text() == "a\n1\n"
