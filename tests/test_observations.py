"""Sequences and tables keep their metadata through subsetting, and their digests across releases."""

import hashlib
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gramdsl.data.files import read_files
from gramdsl.data.folds import SamplingUnits
from gramdsl.data.plain import Lines
from gramdsl.data.row_table import RowTable
from gramdsl.data.table_writing import format_table
from gramdsl_std.readers.rows import RowsReader

SEQUENCE_FILES = {"a.txt": "xy\t2\n\ny\t1\nxy\t3\n", "b.txt": "z\t1\nxy\t4\n"}
TABLE_FILES = {"a.csv": "x,y,n\n1,p,2\n2,q,1\n1,p,3\n", "b.csv": "x,y,n\n\n3,p,1\n1,p,4\n"}


@pytest.fixture(params=["sequences", "table"])
def data(request, tmp_path, monkeypatch):
    """Five rows from two files. Rows 0, 2 and 4 are equal, with the counts 2, 3 and 4."""
    monkeypatch.chdir(tmp_path)
    is_table = request.param == "table"
    files = TABLE_FILES if is_table else SEQUENCE_FILES
    for name, text in files.items():
        Path(name).write_text(text)
    return read_files(RowsReader(count="n") if is_table else Lines(), list(map(Path, files)))


def list_metadata(data):
    return [(data.locate_row(index), data.traits["file"][index]) for index in range(len(data.rows))]


def test_rows_know_their_file_and_line(data):
    expected = ["a.txt:1", "a.txt:3", "a.txt:4", "b.txt:1", "b.txt:2"]
    if isinstance(data, RowTable):
        expected = ["a.csv:2", "a.csv:3", "a.csv:4", "b.csv:3", "b.csv:4"]
    assert [location for location, _ in list_metadata(data)] == expected


@pytest.mark.parametrize(
    ("select_subset", "row_indices", "row_counts"),
    [
        (lambda data: data.only(np.array([4, 1])), [4, 1], [4, 1]),
        (lambda data: data.only(np.array([3, 4])).normalize(), [3, 4], [1, 4]),
        (lambda data: data.select_rows(np.array([0, 1, 0, 0, 2])), [1, 4], [1, 2]),
        (lambda data: data.replace_counts(np.array([4, 0, 1])), [0, 2, 3], [2, 2, 1]),
        (lambda data: data.replace_counts(np.array([20, 0, 0])), [0, 2, 4], [2, 3, 15]),
    ],
)
def test_subsets_keep_the_metadata_of_their_rows(data, select_subset, row_indices, row_counts):
    subset = select_subset(data)

    assert type(subset) is type(data)
    assert subset.reader == data.reader
    assert list_metadata(subset) == [list_metadata(data)[index] for index in row_indices]
    assert subset.row_weights.tolist() == row_counts
    assert subset.sequences == sum(row_counts)


@pytest.mark.parametrize("seed", range(5))
def test_a_fold_and_its_training_set_partition_the_rows(data, seed):
    generator = np.random.default_rng(seed)
    units = SamplingUnits.find(data).shuffle_rows(generator)
    fold = next(units.draw_folds(3, generator))

    def count_rows(subset):
        return Counter(dict(zip(list_metadata(subset), subset.row_weights.tolist(), strict=True)))

    training_rows = count_rows(units.select(units.counts - fold))
    assert training_rows + count_rows(units.select(fold, is_held_out=True)) == count_rows(data)


def test_the_digest_of_a_table_has_the_stored_format():
    table = RowTable.from_rows(["x", "y"], [["b", "a"], ["c", "b"], ["b", "a"]], [1, 2, 4])
    content = json.dumps(["a", "b", "c", "x", "y"]).encode()
    content += np.array([1, 0, 2, 1], "<i4").tobytes() + np.array([0, 2, 4, 5, 2], "<i8").tobytes()
    assert table.digest == hashlib.sha256(content).hexdigest()


def test_renaming_cells_merges_equal_rows():
    table = RowTable.from_rows(["x", "y"], [["a", "p"], ["b", "p"], ["c", "b"]]).rename_cells({"b": "a"})
    assert table.decode_items() == [("a", "p"), ("c", "a")]
    assert table.counts.tolist() == [2, 1]


def test_a_step_for_sequences_is_rejected_on_a_table(gramdsl):
    Path("data.csv").write_text("x,y\n1,2\n")
    result = gramdsl("data", "data.csv", "--reader", "rows", "--then", 'drop("1")')
    assert "`drop` is a step for sequences" in result.err


CELLS = st.sampled_from(["a", "b", "1", "2.5", "", "x y", "x,y", "x;y", '"', '"q"', "id", "count", "NA", "#"])


@st.composite
def tables(draw):
    titles = draw(st.lists(CELLS.filter(bool), min_size=1, max_size=3, unique=True))
    rows = draw(st.lists(st.tuples(*[CELLS] * len(titles)), min_size=1, max_size=5))
    counts = draw(st.none() | st.lists(st.integers(1, 10**12), min_size=len(rows), max_size=len(rows)))
    return titles, rows, counts


@settings(max_examples=200)
@given(tables())
@example((["id", "y"], [("1", "a"), ("2", "b")], None))
@example((["go", "went"], [("walk", "walked")], None))
def test_tables_read_back_with_no_options(content):
    titles, rows, counts = content
    table = RowTable.from_rows(titles, rows, counts)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        path.write_text(format_table(replace(table, reader=RowsReader())))
        result = read_files(RowsReader(), [path])

    assert result.columns == tuple(titles)
    assert [result.decode_items()[index] for index in result.rows] == rows
    assert result.row_weights.tolist() == table.row_weights.tolist()
