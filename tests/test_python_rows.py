"""Tables of inputs and outputs, in the Python API, curves, reports and `gramdsl data`."""

import csv
import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gramdsl import Data, InputError, Run, Spec
from support import EXAMPLES

pytestmark = pytest.mark.usefixtures("gramdsl")

FUNCTIONS = EXAMPLES / "functions"
# Two programs, equally likely before any data, and each right four times in five.
TWO_PROGRAM_SPEC = """
use logic
hypotheses Two(x: Bool) -> Bool { Bool -> x | true }
model m = program(Two, likelihood: noisy_labels(0.4), sampler: enumerate)
"""
ROWS = [{"x": True, "y": True}, {"x": False, "y": False}, {"x": False, "y": False}, {"x": False, "y": True}]


def test_scores_predictions_and_draws_are_exact():
    fitted_run = Spec(TWO_PROGRAM_SPEC).fit(ROWS[:3])
    for run in fitted_run, Run.open(fitted_run.save("run")):
        assert run.draws()["program"] == ["F0(x) = x", "F0(x) = true"]
        assert run.draws()["probability"] == pytest.approx([16 / 17, 1 / 17])
        evidence = run.best.summary()["log_prior"] + math.log(0.8**3 + 0.8 * 0.2**2)
        assert run.draws().figures["log_evidence"] == pytest.approx(evidence)
        scores = run.score(pl.DataFrame(ROWS))
        assert np.exp(scores.log_probabilities) == pytest.approx([0.8, 13 / 17, 13 / 17, 4 / 17])
        assert (scores["y"], scores.unseen) == (["True", "False", "False", "True"], [])
        predicted = run.predict(pd.DataFrame({"x": [False, True], "true": ["mine", "too"]}))
        assert (predicted["predicted"], predicted["true_given"]) == ([False, True], ["mine", "too"])
        assert predicted.to_polars()["true"].to_list() == pytest.approx([1 / 17, 1])
        assert "Run on 3 rows" in repr(run)
        for result in run, run.best, run.draws(), scores, predicted, run.program("F0(x) = x"):
            assert "is missing" not in repr(result) + result._repr_html_()
    assert fitted_run.program("F0(x) = x").score(ROWS).total == pytest.approx(math.log(0.8**3 * 0.2))


@pytest.mark.parametrize("name", ["objects", "curve", "plurals", "reversed", "numbers"])
def test_a_frame_has_the_rows_of_its_file(name):
    file = FUNCTIONS / f"{name}.csv"
    for frame in pd.read_csv(file), pl.read_csv(file):
        pd.DataFrame(frame.to_dict("list") if isinstance(frame, pd.DataFrame) else frame.to_dicts()).to_csv(
            "saved.csv", index=False
        )
        assert Data(frame, "rows").summary() == Data("saved.csv", "rows").summary()


def test_a_cell_may_be_a_list():
    rows = [{"xs": [1, 2], "result": [2, 1]}, {"xs": [], "result": []}]
    model = Spec.read(FUNCTIONS / "reverse.gram").program("F0(xs) = xs")
    for form in rows, pd.DataFrame(rows), pl.DataFrame(rows):
        assert model.predict(form)["predicted"] == [[1, 2], []]


def test_each_group_predicts_with_its_own_model():
    table = {"who": list("aabb"), "x": [False] * 4, "y": [False, False, True, True]}
    run = Spec(TWO_PROGRAM_SPEC).fit(Data(table, "rows", inputs="x", then='per("who")'))
    assert run.predict({"who": list("ba"), "x": [False, False]})["predicted"] == [True, False]
    with pytest.raises(InputError, match="no `who` to select each row's group") as error:
        run.predict({"x": [False]})
    assert "run.parts['a']" in str(error.value)
    assert "tokens" not in repr(run) + run.report("pages").read_text(encoding="utf-8")


def test_invalid_tables_and_unsupported_calls_raise_input_errors():
    with pytest.raises(InputError, match=r"row:1: the `x` is \"maybe\""):
        Spec(TWO_PROGRAM_SPEC).curve([{"x": "yes", "y": "no"}, {"x": "maybe", "y": "no"}], [1])
    for call in Spec(TWO_PROGRAM_SPEC).fit, Spec(TWO_PROGRAM_SPEC).fit(ROWS).score:
        with pytest.raises(InputError, match="has no column names"):
            call([(True, True)])
    with pytest.raises(InputError, match="`n` is a model of sequences"):
        Spec("model n = ngram").fit(Data(ROWS, "rows"))
    sequences = Spec("model n = ngram").fit(["ab"])
    with pytest.raises(InputError, match="kept no draws"):
        sequences.draws()
    with pytest.raises(InputError, match="try `score`"):
        sequences.predict(["ab"])


def test_a_curve_follows_the_posterior():
    curve = Spec(TWO_PROGRAM_SPEC).curve(ROWS, [1, 2, 3], shuffle=False)
    probabilities = {(row["program"], row["size"]): row["probability"] for row in curve.leaders}
    assert [probabilities["F0(x) = x", size] for size in (1, 2, 3)] == pytest.approx([1 / 2, 4 / 5, 16 / 17])
    assert curve["unseen_loss"][::2] == pytest.approx([math.log(2), -math.log(4 / 17)])
    with (curve.save("curve") / "leaders.csv").open(newline="") as file:
        assert {
            (row["program"], int(row["size"])): float(row["probability"]) for row in csv.DictReader(file)
        } == probabilities


def test_a_report_on_a_table_omits_sequence_statistics(gramdsl):
    Spec(TWO_PROGRAM_SPEC).fit(ROWS).save("run")
    for keeps_data in True, False:
        assert "missing" not in gramdsl("report", "run").err
        page = Path("run/report/report.html").read_text(encoding="utf-8")
        assert "Rows: 4." in page and ("The worst-fitted rows" in page) == keeps_data
        assert not any(word in page for word in ("Tokens", "Symbols", "Lengths", "Repeats", "sequence"))
        if keeps_data:
            with Path("run/report/tables/m-worst-fitted-rows.csv").open(newline="") as file:
                worst = next(csv.DictReader(file))
            assert (worst["x"], worst["y"], worst["predicted"]) == ("False", "True", "False")
            Path("run/data.json").unlink()


def test_the_data_command_describes_and_writes_columns(gramdsl):
    Path("a.csv").write_text('x,name,y,n\n1.5,"a,b",-ed,3\n-2,,-ed,1\n')
    arguments = "data", "a.csv", "--reader", 'rows(count: "n")'
    summary = gramdsl(*arguments, "--write", "b.csv", "--json").json
    assert (summary["rows"], summary["distinct"]) == (4, 2)
    assert summary["columns"][:2] == [
        {"title": "x", "distinct": 2, "empty": 0, "least": -2, "most": 1.5, "commonest": {"1.5": 3, "-2": 1}},
        {
            "title": "name",
            "distinct": 2,
            "empty": 1,
            "least": None,
            "most": None,
            "commonest": {"a,b": 3, "": 1},
        },
    ]
    assert gramdsl("data", "b.csv", "--reader", "rows", "--json").json["sha256"] == summary["sha256"]
    assert not any(word in gramdsl(*arguments).out for word in ("Tokens", "Symbols", "Lengths"))
