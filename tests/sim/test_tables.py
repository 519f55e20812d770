import numpy as np
import pytest

from robotd.errors import UserError
from robotd_sim.tables import TextTable, find_column, numbers

ROWS = [[0.5, 1, -2], [1.5, np.nan, 3], [2.5, 0, 4]]


def table_of(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return TextTable(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "t,bump,speed\n0.5,1,-2\n1.5,,3\n2.5,0,4",
        "\ufefft;bump;speed\r\n0,5;1;-2\r\n1,5;;3\r\n2,5;0;4\r\n",
        "t\tbump\tspeed\n0.5\tTrue\t−2\n1.5\t\t3\n2.5\tFALSE\t4\n",
        "Log of the second run\n  t  bump speed\n0.5   1  -2\n1.5 nan   3\n2.5   0   4\n",
        "# t bump speed\n5e-1 1 -2\n1.5 inf 3\n# paused\n2.5 0 4\n",
        'Run 2,,\n,,\n"t", "bump", "speed"\n0.5, 1, -2\n\n1.5, ?, 3\n,,\n2.5, 0, 4\n',
        "# one, two, three\nt,bump,speed\n0.5,1,-2,\n1.5,,3,\nt,bump,speed\n2.5,0,4,\n",
    ],
)
def test_ways_of_saving_a_table_give_the_same_numbers(tmp_path, text):
    table = table_of(tmp_path, text)
    assert (table.names, len(table.text())) == (["t", "bump", "speed"], 3)
    values = table.text().apply(lambda cells: numbers(cells.str.replace(",", ".")))
    np.testing.assert_array_equal(values, ROWS)


def test_columns_without_a_header_are_numbered(tmp_path):
    table = table_of(tmp_path, "1,2,go\n3,4,stop\n")
    assert table.text().to_dict("list") == {"1": ["1", "3"], "2": ["2", "4"], "3": ["go", "stop"]}


def test_a_spreadsheets_error_starts_no_comment(tmp_path):
    table = table_of(tmp_path, "a,b\n1,2\n#DIV/0!,3\n# paused\n4,5\n")
    assert table.text()["b"].tolist() == ["2", "3", "5"]


def test_text_stays_text(tmp_path):
    table = table_of(tmp_path, 'agent,score\n007,1\nNA,2\n"a, b",3\n')
    assert table.text()["agent"].tolist() == ["007", "NA", "a, b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n\n", "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2\n\n3,4\n5,6,7\n8,9\n", "line 5"),
        ("a,b\n1,2,3\n4,5\n6,7\n", "header's 2 cells"),
        ("a,a\n1,2\n", "2 columns named"),
        ("ab,c\n1,2\n", "Did you mean ab"),
        ("a," * 3000 + "\n", "2,000 columns"),
        ("a" * (1 << 21), "1 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, words):
    with pytest.raises(UserError, match=words):
        table = table_of(tmp_path, content)
        find_column(table.path, table.names, "a")
        table.text()
