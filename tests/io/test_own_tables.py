import pytest

from cellcue.errors import CellcueError
from cellcue.io.own_tables import optional_float, read_own_table
from cellcue.io.tables import table_writer, write_table

COLUMNS = {"position": str, "seq": int, "duration_s": optional_float}


def test_every_value_comes_back_as_it_was_written(tmp_path):
    names = ("=A1", " padded ", "position", "a;b,c", "02", "Total")
    rows = [{"position": name, "seq": 3, "duration_s": 1.234} for name in names]
    rows[0]["duration_s"] = None
    write_table(tmp_path / "t.csv", ("more", *COLUMNS), rows)
    assert list(read_own_table(tmp_path / "t.csv", COLUMNS)) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("position;seq;duration_s\na;1;1,5\n", "line 1: there is no column position"),
        ("position,seq,duration_s\na,1\n", "line 2: the row has 2 of 3"),
        ('position,seq,duration_s\na,1,"1,5"\n', "line 2: .*1,5"),
    ],
)
def test_a_table_that_was_saved_another_way_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(CellcueError, match=cause):
        list(read_own_table(tmp_path / "t.csv", COLUMNS))


def test_columns_are_written_as_rows_are(tmp_path):
    columns = {"position": ['=a,"b"\n', "é", ""], "seq": [1, 2, 3], "duration_s": [None, 0.1, 2e20]}
    with table_writer(tmp_path / "t.csv", list(columns)) as writer:
        writer.write_columns({name: [] for name in columns})
        writer.write_columns(columns)
    rows = list(read_own_table(tmp_path / "t.csv", COLUMNS))
    assert {name: [row[name] for row in rows] for name in columns} == columns
