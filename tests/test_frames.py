"""A data frame is read as its CSV file would be."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest

from gramdsl import Data, InputError
from support import EXAMPLES

pytestmark = pytest.mark.usefixtures("gramdsl")

NOON = datetime.datetime(2024, 1, 31, 12)
TABLES = [
    ({"bout": [1, 1, 2, 2, 2], "call": ["a", " b", "NA", "e\u0301", "007"]}, {}),
    ({"bout": ["x", "y", "x", "y"], "position": [2, 1, 1, 2], "call": [10, 20, 30, 10]}, {}),
    ({"bout": [1.5, 1.5, 2.0], "call": [0.1, 1.0, 2.5]}, {"label": "call", "by": "bout"}),
    ({"bout": [1, 1, 2], "call": ["a", None, "b"]}, {"blank": "?"}),
    ({"bout": ["x", None, "y"], "call": ["a", None, "b"]}, {}),
    ({"call": list("abcd"), "onset": [0.0, 1.0, 5.0, 5.5], "offset": [0.5, 1.5, 5.2, 6.0]}, {"gap": 2}),
    ({"call": list("abc"), "time": [NOON + datetime.timedelta(seconds=n) for n in (0, 1, 9)]}, {"gap": 2}),
    ({"call": list("abc"), "time": ["0:01", "0:02", "1:00"]}, {"gap": 2}),
    ({"sequence": ["a b", "c", "a b"], "count": [3, 1, 2]}, {}),
    ({"word": ["ab", "c,d"], "n": [3.0, 1.0]}, {"sequence": "word", "count": "n", "split": "characters"}),
    (
        {"Selection": [1, 2], "Begin Time (s)": [3.0, 1.0], "End Time (s)": [4.0, 2.0], "Call": ["a", "b"]},
        {},
    ),
]


def create_frames(columns):
    frame = pd.DataFrame(columns)
    texts = [name for name, cells in columns.items() if isinstance(cells[0], str)]
    yield from (columns, frame, frame.astype(object), frame.astype(dict.fromkeys(texts, "string")))
    yield frame.astype(dict.fromkeys(texts, "category"))
    yield frame.set_index(frame.columns[0])
    yield [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    polar = pl.DataFrame(columns)
    yield from (polar, polar.lazy(), polar.cast(dict.fromkeys(texts, pl.Categorical)))
    yield pl.concat([polar[:1], polar[1:]], rechunk=False).cast({pl.Float64: pl.Float32})
    yield pyarrow.table(columns)


@pytest.mark.parametrize(("columns", "options"), TABLES)
def test_every_frame_type_reads_as_its_csv_file(columns, options):
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    expected = Data(Path("table.csv"), **options)
    for frame in create_frames(columns):
        data = Data(frame, **options)
        assert (data.sequences(), data.summary()) == (expected.sequences(), expected.summary())


def test_detection_gives_the_same_result_for_a_frame_and_its_file():
    file = EXAMPLES / "data" / "calls.csv"
    assert Data(pd.read_csv(file)).summary() == Data(pl.read_csv(file)).summary() == Data(file).summary()


def test_a_column_may_be_of_mixed_types():
    frame = pd.DataFrame({"bout": [1, "1", "x"], "call": [1, "a", 2.5], "aside": [{}, object(), [1]]})
    assert Data(frame, label="call", by="bout").sequences() == [("1", "a"), ("2.5",)]


def test_series_and_value_counts_are_data():
    for column in pd.Series(["ab", "b", "ab"]), pl.Series(["ab", "b", "ab"]), np.array(["ab", "b", "ab"]):
        assert Data(column).sequences() == [("a", "b"), ("b",), ("a", "b")]
    assert Data(pd.Series(["ab", "b", "ab"]).value_counts()).summary()["symbols"] == {"b": 3, "a": 2}
    assert Data(pl.Series([["x", "yz"], []])).sequences() == [("x", "yz"), ()]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"bout": [1, 1, 2], "call": ["a", "b", None]}, {}, r"row 2 \(from 0\): this event has no label"),
        ({"bout": [1, None], "call": ["a", "b"]}, {}, r"row 1 \(from 0\): the `bout` is empty"),
        ({"call": ["a", "b"], "onset": [1.0, None]}, {"gap": 1}, "row 1 .* not a number or a time"),
        ({"bout": [1], "call": ["a"]}, {"label": "cal"}, "did you mean `call`"),
        ({"who": [1, 2], "call": ["a", "b"]}, {}, r"gramdsl.Data\(..., reader='table\(label: \"call\", by"),
        ({"sequence": [["a", "b"], ["c"]]}, {}, "pass that column alone"),
        ({"call": []}, {}, "no rows"),
        ({"call": ["a"]}, {"reader": "conllu"}, "takes a file"),
    ],
)
def test_errors_name_the_row_or_column(columns, options, message):
    for frame in pd.DataFrame(columns), pl.DataFrame(columns):
        with pytest.raises(InputError, match=message):
            Data(frame, **options).summary()
