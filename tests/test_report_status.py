"""A report shows each fit's status, and marks the scores that are only bounds."""

import json
from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Dataset
from gramdsl.evaluation.subsampling import subsample_counts
from gramdsl.extension.models import ScoreBounds
from gramdsl.report.exports import format_csv, format_latex
from gramdsl.report.worst_fits import build_worst_fit_sections
from gramdsl.storage.data_sample import create_data_sample


class BoundedModel:
    """It scores sequences of one symbol exactly, and bounds the others."""

    def scoring_work(self, lengths):
        return lengths + 1.0

    def compute_score_bounds(self, data):
        lower = -4.0 * data.lengths
        return ScoreBounds(lower, np.where(data.lengths > 1, 0, lower))


def test_a_bounded_score_is_marked_in_every_format():
    (section,) = build_worst_fit_sections(BoundedModel(), create_data_sample(Dataset.of(["a", "aa"])))

    scores = [line.split(",")[3] for line in format_csv(section.table).splitlines()[1:]]
    assert scores == ["≥ -8.0", "-4.0"]
    assert r"\ensuremath{\geq} $-$8.000 & \ensuremath{\leq} 2.436" in format_latex(section.table)
    assert "only a bound" in section.note


def test_a_report_shows_an_insufficient_fit(gramdsl):
    Path("data.txt").write_text("ab\nabb\nb\n")
    gramdsl("learn", "data.txt", "--family", "ngram", "--out", "run")
    index = json.loads(Path("run/run.json").read_text())
    index["models"][0]["status"] = "insufficient"
    Path("run/run.json").write_text(json.dumps(index))

    page = Path(gramdsl("report", "run").out.strip()).read_text()
    assert "Status: insufficient." in page
    assert "<td>insufficient</td>" in page


def test_a_subsample_fits_the_budget_and_keeps_the_frequencies():
    sequences = ["frequent", *(f"{index:08}" for index in range(10_000))]
    data = Dataset.of(sequences, [10_000] + [1] * 10_000)

    counts = subsample_counts(data, [BoundedModel()], max_work=9 * 1000)
    assert np.count_nonzero(counts) == 1000
    assert counts[0] / counts.sum() == pytest.approx(0.5, abs=0.04)
    assert np.count_nonzero(subsample_counts(data, [BoundedModel()], max_sequences=7)) == 7
    assert subsample_counts(data, [BoundedModel()]).tolist() == data.counts.tolist()
