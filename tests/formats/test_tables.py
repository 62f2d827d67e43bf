import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.formats.tables import from_cell, read_table, to_cell
from phasepoint.simulators.measurements import read_measurements
from phasepoint.support.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "run.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_measurements(path, ["wall_ns"])["wall_ns"]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "slice,wall_ns\n0,1234.5\n1,2000\n",
        "\ufeffSlice,Wall NS\r\n0,1234.5\r\n1,2000",
        "slice,wall_ns\r0,1234.5\r1,2000\r",
        "slice\twall_ns\n0\t1234,5\n1\t2000\n",
        "sep=;\nslice;wall_ns\n0;1.234,5\n1;2.000\n;\n",
        'slice,wall_ns\n0,"1,234.5"\n1,"2,000"\n',
        "slice;wall_ns\n0;1\u202f234,5\n1;2\xa0000\n",
        "slice;wall_ns\n0;1 234,500\n1;2 000,000\n",
        "slice;wall_ns\n0;1'234.500\n1;2'000.000\n",
        "Of wall_ns by slice\n\n,,\nslice, wall_ns ,\n\n1, 2e3,\n0.0 ,1234.5,\nTotal,3234.5\n",
        "# slice wall_ns\n0   1234.5\n# a note\n1   2000\n",
        ',note,wall_ns,slice\n7,"two\nlines",1234.5,0\n8,,2000,1\n',
        "kernel,slice,wall_ns\nsum,0,1234.5\n#2,1,2000\nTotal,,3234.5\n",
        "slice,wall_ns\n0,1234.5\nslice,wall_ns\n1,2000\n",
        "Slice, wall_ns, ClusterNumber, Weight\n0 , 1234.5 , 0 , 1.0\n1 , 2000\nWholeProgram, 3\n",
    ],
)
def test_a_table_as_people_save_it(read, text):
    values = read(text)
    assert values.index.name == "slice"
    assert values.to_dict() == {0: 1234.5, 1: 2000}


def test_a_gap_is_missing_and_not_zero(read):
    values = read("region,wall_ns\n3,\n4,N/A\n5,0\n")
    assert values.index.name == "region"
    assert values.isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("slice,wall_ns\n", "no measurements"),
        ("slice,time\n0,1\n", "no column wall_ns. Line 1 has: slice, time"),
        ("wall_ns\n5\n", "no `slice` or `region` column"),
        ("slice,wall_ns,Wall_ns\n0,1,2\n", "two columns are named wall_ns"),
        ("slice,wall_ns\n0,1\n\n0,2\n", "lines 2 and 4: slice 0 is measured twice"),
        ("slice,wall_ns\n0,1\n1,5 ms\n", "line 3: wall_ns is '5 ms'"),
        ("slice,wall_ns\n0.5,1\n", "line 2: slice is '0.5'"),
        ("slice,wall_ns\n0,1\n#REF!,1\n", "line 3: slice is '#REF!'"),
        ("slice,wall_ns\n-1,1\n", "line 2: slice is '-1'"),
        ("slice,wall_ns\n0,1,234\n", "line 2: has 3 cells"),
        ("slice;wall_ns\n0;1.234\n", "line 2: wall_ns is 1.234, which may mean 1.234 or 1234"),
        ("slice\twall_ns\n0\t1,234\n", "may mean 1.234 or 1234"),
        ('slice,wall_ns,note\n0,1,"open\n1,2,x\n', "line 2: has an unclosed quote"),
        ("slice,wall_ns\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_table_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_formula_is_written_as_text():
    assert [to_cell(v) for v in ("=1+1", "@x", "1e5", "_Z1k", -1)] == [
        *("'=1+1", "'@x", "'1e5", "_Z1k", -1)
    ]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text("=+-@'\" ,;.#%10eab", min_size=1).map(str.rstrip).filter(bool), min_size=1))
def test_text_reads_back_the_same(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("slice", "name"), *enumerate(map(to_cell, names))])
    assert [from_cell(cell) for cell in read_table(path, ["slice", "name"])["name"]] == names
