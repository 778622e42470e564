"""Resuming interrupted, killed and finished runs from their checkpoints."""

import contextlib
import itertools
import json
import math
import shutil
import signal
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from gramdsl import Run, api
from gramdsl.api import Dataset, Work
from gramdsl.execution import checkpoint_state
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.serialization import pack_archive, unpack_archive
from gramdsl.storage import checkpoint
from gramdsl_std.families.program.search import ProgramSearch
from gramdsl_std.families.program.search_results import SearchResults
from resume_support import (
    EVERY_KIND,
    PROGRAM,
    drop_volatile_keys,
    read_stored_models,
    start_fitting_process,
    wait_until,
)
from support import ANBNCN, EXAMPLES, STORED, create_family, create_plugin

SENTENCES = [
    f"{noun} {predicate}".split()
    for noun in ("ann", "bob")
    for predicate in ("sings", "sees cat", "sees dog")
]


class DelayedInterrupt(threading.Event):
    """An event that is set once it has been polled `max_polls` times."""

    def __init__(self, max_polls):
        super().__init__()
        self.poll_counter = itertools.count()
        self.max_polls = max_polls

    def is_set(self):
        return next(self.poll_counter) >= self.max_polls


def round_trip_state(state):
    return CheckpointState.load(unpack_archive(pack_archive(state.save())))


@pytest.fixture
def step_counts(monkeypatch):
    """A list that receives the step count of every slice of EM and of a sampler."""
    counts = []
    slices = Work.slices
    advance = ProgramSearch._advance

    def record_slices(self, step, steps):
        before = self.used_steps
        slices(self, step, steps)
        counts.append(self.used_steps - before)

    def record_advance(self, state, generator, steps):
        counts.append(steps)
        advance(self, state, generator, steps)

    monkeypatch.setattr(Work, "slices", record_slices)
    monkeypatch.setattr(ProgramSearch, "_advance", record_advance)
    return counts


@pytest.mark.parametrize(
    ("spec", "rows", "steps"),
    [
        ("model m = hmm", None, 1500),
        ("model m = hmm(states: 1..4, criterion: held_out)", None, 800),
        ("model m = pcfg", None, 1200),
        ('grammar G { S -> "a" S | S S | "b" | "c" }  model m = pcfg(G, restarts: 9)', None, 200),
        ("model m = automaton", None, 1),
        (PROGRAM, None, 4000),
        ("import learn  model m = program(Lean, sampler: enumerate(draws: 20))", None, 4000),
        (
            "import learn  model m = program(Macros, sampler: scout, seeds: true, restart: 500)",
            SENTENCES * 30,
            3000,
        ),
    ],
)
def test_repeatedly_interrupted_fit_takes_each_step_once(spec, rows, steps, step_counts, monkeypatch):
    monkeypatch.setattr(checkpoint_state, "UPDATE_INTERVAL", 0)  # so that job results are compacted
    rows = rows or ["a" * (n % 5) + "b" * (n % 5) + "c" * (n % 3 + 1) for n in range(45)]
    fit = create_family(spec).prepare(Dataset.of(rows))
    poll_recorder = DelayedInterrupt(math.inf)
    expected = fit(Work(1, 2, steps, interrupted=poll_recorder)).save()
    expected_steps = sum(step_counts)
    poll_count = next(poll_recorder.poll_counter)
    state = CheckpointState()
    step_counts.clear()
    for threads, fraction in (1, 0.1), (2, 0.2), (3, 0.3):
        with contextlib.suppress(api.InputError):  # it has no program yet
            fit(Work(1, threads, steps, interrupted=DelayedInterrupt(poll_count * fraction), state=state))
        state = round_trip_state(state)
    assert not state.is_empty
    assert fit(Work(1, 2, steps, state=state)).save() == expected
    # A search that starts after the interrupt takes a step or two.
    assert expected_steps <= sum(step_counts) <= expected_steps + 20


def test_extended_sampling_runs_equal_uninterrupted_runs():
    family = create_family("import learn  model m = program(Lean, sampler: tempering(draws: 20))")
    search = ProgramSearch(family, Dataset.of(["ab", "aabb"]))
    state = CheckpointState()
    search.run(Work(1, 2, 2000, state=state))
    extended = search.run(Work(1, 1, 6000, state=round_trip_state(state)))
    expected = search.run(Work(1, 2, 6000))
    assert (extended.proposal_count, list(extended.states), extended.best_derivations) == (
        6000,
        [0, 1, 2, 3],
        expected.best_derivations,
    )
    for index, run_state in expected.states.items():
        assert all(np.array_equal(array, extended.states[index][name]) for name, array in run_state.items())


@pytest.mark.parametrize(
    "arguments",
    [("run", "a.gram", "--folds", 2), ("learn", ANBNCN), ("run", EXAMPLES / "functions" / "concept.gram")],
)
def test_snapshot_at_any_moment_resumes_to_the_same_result(gramdsl, monkeypatch, arguments):
    Path("a.gram").write_text(EVERY_KIND)
    copies, replace_file = [], checkpoint.replace_file

    def replace_and_copy(*arguments):
        replace_file(*arguments)
        copies.append(shutil.copytree("run", f"copy{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "WRITE_INTERVAL", 0.02)
        patch.setattr(checkpoint_state, "UPDATE_INTERVAL", 0.005)
        patch.setattr(checkpoint, "replace_file", replace_and_copy)
        expected = gramdsl(*arguments, "--steps", 600, "--seed", 1, "--out", "run", "--json").json
    for directory in (copies[int(fraction * (len(copies) - 1))] for fraction in (0.3, 0.7)):
        assert drop_volatile_keys(
            gramdsl("resume", directory, "--threads", 3, "--json").json
        ) == drop_volatile_keys(expected)
        assert read_stored_models(directory) == read_stored_models("run")


def find_values(tree, key):
    """Yield the value of `key` in model dict of `tree`, at any depth."""
    if isinstance(tree, dict):
        if key in tree:
            yield tree[key]
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from find_values(child, key)


def read_fit_files(directory):
    return [unpack_archive(path.read_bytes()) for path in Path(directory).glob("checkpoint/*.npz")]


def count_stored_proposals(directory):
    searches = [
        runs
        for fit in read_fit_files(directory)
        if fit["place"][-1] == "m"
        for runs in find_values(fit["journal"], "restarts")
    ]
    return sum(sum(find_values(runs, "proposals")) for runs in searches)


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGTERM])
def test_process_locks_its_run_directory_until_it_exits(gramdsl, signum):
    Path("a.gram").write_text(PROGRAM)
    with start_fitting_process(
        "run", "a.gram", "--data", ANBNCN, "--time", "1h", "--threads", 1, "--out", "run"
    ) as process:
        try:
            for arguments in ("resume", "run"), ("learn", ANBNCN, "--out", "run", "--overwrite"):
                assert "another process holds run" in gramdsl(*arguments).err
            assert "has no result yet" in gramdsl("sample", "run").err
            wait_until(lambda: signum == signal.SIGTERM or count_stored_proposals("run"))
        finally:
            process.send_signal(signum)
            process.communicate()
    before = count_stored_proposals("run")
    result = gramdsl("resume", "run", "--time", "0.2s", "--json").json
    assert result["models"][0]["proposals"] == count_stored_proposals("run") > before > 0
    assert not result["interrupted"]
    assert gramdsl("sample", "run").status == 0


def test_extended_run_reports_cumulative_metrics(gramdsl):
    first = gramdsl("learn", ANBNCN, "--steps", 300, "--out", "run", "--json").json
    assert gramdsl("resume", "run", "--json").json == first  # its steps are all taken
    second = gramdsl("resume", "run", "--time", "0.1s", "--json").json
    before, after = ({model["name"]: model for model in run["models"]} for run in (first, second))
    assert after["programs"]["proposals"] > before["programs"]["proposals"] == 300
    assert all(after[name]["seconds"] > before[name]["seconds"] for name in ("programs", "hmm", "pcfg"))
    assert (after["ngram"], after["automaton"]) == (before["ngram"], before["automaton"])
    assert (
        json.loads(Path("run/run.json").read_text())["models"][0]["proposals"]
        == after["programs"]["proposals"]
    )


def test_time_limit_on_resume_only_pauses_a_run_with_remaining_steps(gramdsl, monkeypatch):
    Path("a.gram").write_text(PROGRAM)
    arguments = "run", "a.gram", "--data", ANBNCN, "--steps", 20_000, "--seed", 1, "--json", "--out"
    expected = gramdsl(*arguments, "uninterrupted").json
    record = SearchResults.record

    def record_and_interrupt(search_state, task):
        record(search_state, task)
        if search_state.best_derivations:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(SearchResults, "record", record_and_interrupt)
        assert gramdsl(*arguments, "run").status == 130
    paused = gramdsl("resume", "run", "--time", "1ms", "--json").json
    assert (paused["interrupted"], paused["models"][0]["proposals"] < 20_000) == (True, True)
    assert drop_volatile_keys(gramdsl("resume", "run", "--json").json) == drop_volatile_keys(expected)


@dataclass(frozen=True)
class StatelessFamily(api.Family):
    """A family that stores no checkpoint state, and whose `load` does not restore its metrics."""

    name = "plain"
    compute_score = staticmethod(lambda work: -1.0)

    def prepare(self, data):
        return lambda work: UniformModel(self, data.alphabet, self.compute_score(work))

    @classmethod
    def load(cls, saved, registry):
        return UniformModel(cls(), tuple(saved["alphabet"]), 0.0)


@dataclass
class UniformModel(api.Model):
    family: StatelessFamily
    alphabet: tuple
    score: float

    def log_probabilities(self, data):
        return -1.0 - data.lengths * math.log(len(self.alphabet) + 1)

    def sample(self, count, generator):
        return [self.alphabet] * count

    def summary(self):
        return {"log_likelihood": self.score}

    def describe(self):
        return []

    def save(self):
        return {"alphabet": self.alphabet}


STATELESS_PLUGINS = {"plain": create_plugin(families=[StatelessFamily])}


def test_family_without_checkpoint_state_repeats_only_the_interrupted_fit(gramdsl, monkeypatch):
    Path("a.gram").write_text("model m = plain")
    fits = []

    def fit(work):
        with work.part(0.5) as part:
            draws = list(part.jobs([lambda job_work: job_work.generator.random()] * 4))
        fits.append(draws)
        if len(fits) == 3:
            signal.raise_signal(signal.SIGINT)
        return -sum(draws)

    monkeypatch.setattr(StatelessFamily, "compute_score", staticmethod(fit))
    arguments = "run", "a.gram", "--data", ANBNCN, "--folds", 3, "--steps", 9, "--seed", 1, "--json", "--out"
    assert gramdsl(*arguments, "run", plugins=STATELESS_PLUGINS).status == 130
    resumed = gramdsl("resume", "run", "--json", plugins=STATELESS_PLUGINS).json
    assert len(fits) == 6  # all the data, three folds, the split by length, and one repeat
    assert drop_volatile_keys(resumed) == drop_volatile_keys(
        gramdsl(*arguments, "uninterrupted", plugins=STATELESS_PLUGINS).json
    )
    assert resumed["models"][0]["log_likelihood"] == -sum(fits[0])


def test_short_session_never_replaces_a_better_model(gramdsl, monkeypatch):
    Path("a.gram").write_text("model m = plain")
    scores = iter([-5.0, -9.0, -2.0])
    monkeypatch.setattr(
        StatelessFamily,
        "compute_score",
        staticmethod(lambda work: wait_until(lambda: work.is_over) and next(scores)),
    )
    commands = [("run", "a.gram", "--data", ANBNCN, "--out", "run"), ("resume", "run"), ("resume", "run")]
    results = [
        gramdsl(*arguments, "--time", "20ms", "--json", plugins=STATELESS_PLUGINS).json
        for arguments in commands
    ]
    assert [result["models"][0]["log_likelihood"] for result in results] == [-5, -5, -2]


@pytest.fixture
def finished_summary(gramdsl):
    Path("in").mkdir()
    Path("in/data.txt").write_text("ab\naabb\nxab\n")
    Path("in/rules.gram").write_text('grammar G { S -> "a" S "b" | "a" "b" }')
    Path("in/a.gram").write_text('import "rules.gram"\ndata d = "data.txt"\nmodel m = pcfg(G)\n')
    return gramdsl("run", "in/a.gram", "--then", 'drop("x")', "--steps", 9, "--out", "run", "--json").json


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("in/data.txt", "the data has changed since the run began: in/data.txt"),
        ("in/a.gram", "in/a.gram:4: the spec has changed"),
        ("in/rules.gram", "in/rules.gram:1: the spec has changed"),
        ("run/spec.gram", "run/spec.gram:4: the spec has changed"),
    ],
)
def test_resume_rejects_and_names_a_changed_file(gramdsl, finished_summary, file, message):
    original_text = Path(file).read_text()
    Path(file).write_text(original_text + "#b")
    result = gramdsl("resume", "run", "--time", "1s")
    assert (result.status, message in result.err) == (2, True), result.err
    Path(file).write_text(original_text)
    assert gramdsl("resume", "run", "--json").json == finished_summary


def test_resume_finds_its_files_from_another_directory_and_after_a_move(
    gramdsl, finished_summary, monkeypatch
):
    Path("project").mkdir()
    for name in "in", "run":
        Path(name).rename(Path("project", name))
    Path("project/in/a.gram").unlink()
    assert drop_volatile_keys(gramdsl("resume", "project/run", "--json").json) == drop_volatile_keys(
        finished_summary
    )
    monkeypatch.chdir("project/run")
    Path("../in/data.txt").rename("../moved.txt")
    assert "there is no file" in gramdsl("resume", ".").err
    assert drop_volatile_keys(
        gramdsl("resume", ".", "--data", "../moved.txt", "--json").json
    ) == drop_volatile_keys(finished_summary)


def test_corrupt_checkpoint_is_reported_and_a_pickle_is_never_loaded(gramdsl, finished_summary):
    (fit,) = Path("run/checkpoint").glob("*.npz")
    fit.write_bytes(fit.read_bytes()[:-40])
    assert f"{fit} is damaged" in gramdsl("resume", "run").err
    with zipfile.ZipFile(fit, "w") as archive:
        archive.writestr("tree.json", '{"journal": {"$array": "0.npy"}}')
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([{}], object))
    assert "allow_pickle=False" in gramdsl("resume", "run").err
    fit.unlink()
    assert drop_volatile_keys(gramdsl("resume", "run", "--json").json) == drop_volatile_keys(finished_summary)
    Path("run/checkpoint/state.json").write_text('{"format": 1}')
    assert "is damaged" in gramdsl("resume", "run").err
    shutil.rmtree("run/checkpoint")
    assert "has no checkpoint" in gramdsl("resume", "run").err
    assert "is not a run" in gramdsl("resume", "in").err


def test_resume_modifies_nothing_outside_its_directory(gramdsl, finished_summary):
    index = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(index | {"files": [*index["files"], "../in/data.txt"]}))
    assert (gramdsl("resume", "run").status, Path("in/data.txt").exists()) == (0, True)
    shutil.rmtree("run/models")
    Path("run/models").symlink_to("../in")
    assert "is a link" in gramdsl("resume", "run").err
    assert not Path("in/0.json").exists()


def test_full_disk_loses_neither_the_result_nor_the_last_checkpoint(gramdsl, monkeypatch):
    arguments = "learn", ANBNCN, "--steps", 400, "--seed", 1, "--json", "--out"
    expected = gramdsl(*arguments, "uninterrupted").json
    fsync_counter = itertools.count()

    def fsync_until_full(_):
        if next(fsync_counter) >= 4:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync_until_full)
        result = gramdsl(*arguments, "run")
    assert (result.status, result.err.count("Cannot write a checkpoint")) == (2, 1)
    assert "make room, then: gramdsl resume run" in result.err
    assert drop_volatile_keys(json.loads(result.out)) == drop_volatile_keys(expected)
    assert not list(Path("run").rglob("*.partial"))
    assert drop_volatile_keys(gramdsl("resume", "run", "--json").json) == drop_volatile_keys(expected)


def test_checkpoint_contains_no_copy_of_the_sequences(gramdsl):
    Path("a.gram").write_text(
        "import learn  model p = program(Macros, sampler: scout)  model h = hmm(states: 1)"
    )
    gramdsl("run", "a.gram", "--data", ANBNCN, "--steps", 300, "--out", "run")
    fits = {fit["place"][-1]: fit for fit in read_fit_files("run")}
    assert fits.keys() == {"p", "h"}  # and not the n-gram baseline
    stored_keys = [
        key for key in ("nodes", "targets", "masks") if list(find_values(fits["p"], f"sampler.{key}"))
    ]
    assert stored_keys == ["nodes"]


def test_sampler_state_with_an_out_of_range_index_is_rejected(gramdsl):
    Path("a.gram").write_text(PROGRAM)
    gramdsl("run", "a.gram", "--data", ANBNCN, "--steps", 300, "--out", "run")
    (file,) = Path("run/checkpoint").glob("*.npz")
    fit = unpack_archive(file.read_bytes())
    for nodes in find_values(fit, "sampler.nodes"):
        nodes["rule"] = 30_000
    file.write_bytes(pack_archive(fit))
    assert f"{file} is damaged" in gramdsl("resume", "run", "--time", "0.1s").err


def test_format_1_checkpoint_resumes(gramdsl):
    """The fixture was interrupted in the program search, after every other model was fitted."""
    shutil.copytree(STORED / "format-1-checkpoint", "stored")
    before = {model["name"]: model for model in json.loads(Path("stored/run/run.json").read_text())["models"]}
    assert before["programs"]["proposals"] < 3000
    after = {model["name"]: model for model in gramdsl("resume", "stored/run", "--json").json["models"]}
    assert after["programs"]["proposals"] == 3000
    assert all(after[name].items() >= before[name].items() for name in before.keys() - {"programs"})
    assert gramdsl("resume", "stored/run", "--time", "0.5s").status == 0  # it reads the other models' state


def test_format_1_checkpoint_completes_its_remaining_restarts(gramdsl):
    shutil.copytree(STORED / "format-1-restarts", "stored")
    before = Run.open("stored/run").best.summary()
    (after,) = gramdsl("resume", "stored/run", "--json").json["models"]
    assert 50 < len(before["restarts"]) < 100
    assert after["bic"] <= before["bic"] + 0.1
    for states in 2, 3:
        assert (
            sum((restart["start"], restart["states"]) == ("random", states) for restart in after["restarts"])
            >= 100
        )


def test_resume_names_a_missing_plugin_and_the_parent_of_a_part(gramdsl, monkeypatch):
    # A copy, since building the example leaves metadata beside it, which would count as installing it.
    shutil.copy(EXAMPLES / "reverse-plugin" / "gramdsl_reverse.py", "mirrors_copy.py")
    monkeypatch.syspath_prepend(Path.cwd())
    spec, plugins = EXAMPLES / "reverse-plugin" / "mirror.gram", {"mirrors": __import__("mirrors_copy")}
    gramdsl("run", spec, "--then", 'per("file")', "--steps", 500, "--out", "run", plugins=plugins)
    assert "run needs the plugin mirrors" in gramdsl("resume", "run").err
    assert "is one part of a run" in gramdsl("resume", "run/mirror").err


def test_resume_names_a_plugin_file_but_never_loads_it(gramdsl):
    plugin_arguments = "--plugin", shutil.copy(EXAMPLES / "reverse-plugin" / "gramdsl_reverse.py", "mine.py")
    spec = EXAMPLES / "reverse-plugin" / "mirror.gram"
    first = gramdsl(
        "run", spec, *plugin_arguments, "--steps", 500, "--seed", 1, "--out", "run", "--json"
    ).json
    assert "add --plugin mine.py" in gramdsl("resume", "run").err
    assert gramdsl("resume", "run", *plugin_arguments, "--json").json == first
    Path("mine.py").write_text(Path("mine.py").read_text() + "CHANGED = True\n")
    assert "has changed since the run began" in gramdsl("resume", "run", *plugin_arguments).err
