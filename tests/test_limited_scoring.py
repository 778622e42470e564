"""Scoring under a limit on counted operations."""

import math

import numpy as np
import pytest

from gramdsl.api import Dataset
from gramdsl.evaluation.limited_scoring import score_shortest_first
from gramdsl_std.families.program.model import ProgramModel
from support import load_fleet_family

COPY_PROGRAM = "F0(x) = if(flip(1/3), append(x, x), F0(append(x, sample(alphabet))))"


def test_operation_limit_leaves_the_longest_sequences_unscored():
    model = ProgramModel(
        load_fleet_family(), ("a", "b"), [{"text": COPY_PROGRAM}], {"sequences": 1}
    ).unsmoothed()
    half_lengths = np.arange(1, 26)
    data = Dataset.of(["a" * (2 * half_length) for half_length in half_lengths])
    expected = math.log(1 / 3) * (data.lengths / 2 + 1)

    unlimited = score_shortest_first(model, data, math.inf)
    assert unlimited.lower == pytest.approx(expected)

    limited = score_shortest_first(model, data, unlimited.operation_count / 2)
    is_scored = limited.lower > -math.inf
    assert 0 < limited.operation_count < unlimited.operation_count
    assert data.lengths[is_scored].max() < data.lengths[~is_scored].min()
    assert limited.lower[is_scored] == pytest.approx(expected[is_scored])
    assert not limited.upper[~is_scored].any()
