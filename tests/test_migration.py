"""What a checkpoint of format 1 keeps when it is converted."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Registry
from gramdsl.execution.serialization import unpack_archive
from gramdsl.fitting.context import ExecutionContext
from gramdsl.interface.session import Session
from gramdsl_std.families.program.search import ProgramSearch
from support import ROOT


def read_fits():
    fits = (unpack_archive(path.read_bytes()) for path in Path("run/checkpoint").glob("*.npz"))
    return {tuple(fit["place"]): fit for fit in fits}


def copy_fixture(name):
    shutil.copytree(ROOT / "tests" / "stored_checkpoints" / name, ".", dirs_exist_ok=True)
    return read_fits()


def load_records(keys):
    """Return the data of the run, and its records as a resume loads them."""
    registry = Registry()
    with Session.resume(Path("run"), None, ExecutionContext(registry, 1)) as session:
        progress = session.checkpoint.load_progress(session.parts, registry)
        return session.parts[0].data, {key: progress.open_record(key) for key in keys}


def test_finished_models_and_timings_are_copied(gramdsl):
    stored = {key[-1]: fit for key, fit in copy_fixture("learn").items() if fit["is_done"]}
    assert len(stored) > 1
    models = {model["name"]: model for model in gramdsl("resume", "run", "--json").json["models"]}
    for name, fit in stored.items():
        assert models[name]["seconds"] == fit["seconds"]
        assert models[name]["log_likelihood"] == fit["fitted"]["figures"]["log_likelihood"]
        assert models[name]["status"] == ("converged" if fit["is_complete"] else "stopped")
    assert json.loads(Path("run/checkpoint/state.json").read_text())["format"] == 2


@pytest.mark.parametrize("name", ["tempering", "scout", "rows"])
def test_chains_take_only_their_remaining_steps(gramdsl, monkeypatch, name):
    (stored,) = copy_fixture(name).values()
    step_counts, advance = [], ProgramSearch._advance

    def count_steps(search, state, generator, steps):
        step_counts.append(steps)
        advance(search, state, generator, steps)

    monkeypatch.setattr(ProgramSearch, "_advance", count_steps)
    (model,) = gramdsl("resume", "run", "--json").json["models"]
    assert 0 < sum(step_counts) == model["proposals"] - stored["fitted"]["figures"]["proposals"]


@pytest.mark.parametrize("name", ["hmm", "hmm-held-out", "pcfg"])
def test_best_trial_becomes_a_warm_start(gramdsl, name):
    stored = copy_fixture(name)
    data, records = load_records(stored)
    (record,) = records.values()
    (warm_start,) = record.warm_starts
    assert record.state.is_empty
    log_likelihood = np.dot(warm_start.log_probabilities(data), data.counts)
    assert log_likelihood == pytest.approx(record.result.log_likelihood, rel=0.1)


def test_folds_of_the_old_splitter_are_fitted_again(gramdsl):
    fold_keys = [key for key, fit in copy_fixture("folds").items() if key[1] == "folds" and fit["fitted"]]
    assert fold_keys
    _, records = load_records(fold_keys)
    assert all(record.result is None and not record.is_done for record in records.values())
