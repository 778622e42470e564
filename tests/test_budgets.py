"""What a command reports when its budget is too small, on a clock that only the fits advance."""

import re
import weakref
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from fitting_support import SCRIPTED, Scripted, install_clock
from gramdsl.api import Reader, Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.execution.work import Work
from gramdsl.fitting.budget import Budget, compute_default_seconds
from gramdsl.fitting.context import ExecutionContext
from gramdsl.fitting.datasets import _infer_status
from gramdsl.fitting.time_estimates import estimate_required_seconds
from gramdsl.interface.session import Session
from gramdsl.storage import checkpoint
from gramdsl.storage.plan import Plan
from resume_support import wait_until
from support import create_plugin

ROWS = [format(index, "07b") for index in range(100)]
TWO_MODELS = "model quick = scripted(loss: 9)  model slow = scripted(loss: 5, seconds: 10)"


@pytest.fixture
def run_spec(gramdsl, monkeypatch):
    install_clock(monkeypatch)
    Path("data.txt").write_text("\n".join(ROWS))

    def run(text, *arguments, command="run"):
        Path("spec.gram").write_text(text)
        arguments = "--data", "data.txt", "--seed", 1, "--out", "run", "--overwrite", *arguments
        return gramdsl(command, "spec.gram", *arguments, plugins=SCRIPTED)

    return run


def get_losses(summary):
    rows = [row for row in summary["comparison"] if "baseline" not in row["model"]]
    return {row["model"]: row["held_out_loss"] for row in rows}


@pytest.mark.parametrize(
    ("folds", "seconds", "split_count"), [(5, 200, 5), (5, 26, 1), (1, 26, 1), (20, 60, 1), (20, 900, 20)]
)
def test_short_time_gives_fewer_splits_and_the_same_losses(run_spec, folds, seconds, split_count):
    summary = run_spec(TWO_MODELS, "--folds", folds, "--time", f"{seconds}s", "--json").json
    assert get_losses(summary) == pytest.approx({"quick": 9, "slow": 5})
    assert (summary["best"], summary["held_out_splits"]) == ("slow", split_count)


def test_unusable_fit_has_no_loss_and_gives_its_competitor_no_win(gramdsl, run_spec):
    result = run_spec(TWO_MODELS, "--folds", 5, "--time", "5s", "--json")
    assert get_losses(result.json) == {"quick": pytest.approx(9), "slow": None}
    assert result.json["best"] is None
    assert {row["model"]: row["status"] for row in result.json["comparison"]}["slow"] == "insufficient"
    assert gramdsl("sample", "run", plugins=SCRIPTED).status == 0
    assert "The best model is" not in run_spec(TWO_MODELS, "--time", "5s").out

    suggested_time = re.search(r"--time (\w+)", result.err)[1]
    assert run_spec(TWO_MODELS, "--folds", 5, "--time", suggested_time, "--json").json["best"] == "slow"


@pytest.mark.parametrize("arguments", [(), ("--folds", 1), ("--folds", 5), ("--folds", 40)])
@pytest.mark.parametrize("required_seconds", [3, 30])
def test_suggested_time_supports_every_fit_and_split(run_spec, arguments, required_seconds):
    text = f"model a = scripted(seconds: {required_seconds})  model b = scripted(seconds: 2)"
    suggested_time = re.search(r"--time (\w+)", run_spec(text, *arguments, "--time", "1s").err)[1]

    summary = run_spec(text, *arguments, "--time", suggested_time, "--json").json
    assert (summary["caveats"], summary["suggested_seconds"]) == ([], None)
    assert summary["best"]


def test_time_suggested_for_a_first_result_ignores_a_far_slower_model(run_spec):
    text = "model quick = scripted(seconds: 2, loss: 9)  model slow = scripted(seconds: 5000)"
    result = run_spec(text, "--folds", 5, "--time", "1s")
    suggested_seconds = int(re.search(r"--time (\d+)s", result.err)[1])
    assert result.status == 2
    assert suggested_seconds < 60

    summary = run_spec(text, "--folds", 5, "--time", suggested_seconds, "--json").json
    assert get_losses(summary) == {"quick": pytest.approx(9), "slow": None}


def test_fits_that_only_did_setup_get_the_default_time_as_suggestion():
    summary = {"status": "insufficient", "seconds": 0.08, "usable_fraction": 1e-4}
    assert estimate_required_seconds([summary] * 200, 200) == compute_default_seconds(200)


def test_time_left_by_later_models_goes_to_an_insufficient_fit(run_spec):
    text = "model slow = scripted(seconds: 10)  model quick = scripted(loss: 9)"
    summary = run_spec(text, "--time", "12s", "--json").json
    assert [model["status"] for model in summary["models"]] == ["converged"] * 2


def test_insufficient_fit_is_extended_without_a_checkpoint(run_spec):
    registry = Registry(SCRIPTED)
    text = "model slow = scripted(seconds: 10)  model quick = scripted(loss: 9, seconds: 1)"
    plan = Plan(
        check_spec(Source("spec.gram", text), registry),
        (Path("data.txt"),),
        ReadingOptions(registered_readers=tuple(registry.get_items(Reader))),
    )
    with Session.begin(plan, Budget(12), ExecutionContext(registry, 1), None) as session:
        (run,) = session.compile_experiment(session.create_comparison())(lambda get_status: None).values()
    assert [(fit.status, fit.seconds) for fit in run.models] == [
        ("converged", pytest.approx(10)),
        ("converged", pytest.approx(1)),
    ]


def test_time_left_by_the_refits_goes_to_an_insufficient_fit(run_spec):
    summary = run_spec("model slow = scripted(seconds: 10)", "--folds", 5, "--time", "22s", "--json").json
    assert (get_losses(summary), summary["held_out_splits"]) == (pytest.approx({"slow": 5}), 1)

    summary = run_spec(TWO_MODELS, "--folds", 5, "--time", "15s", "--json").json
    assert get_losses(summary) == {"quick": pytest.approx(9), "slow": None}
    assert summary["best"] == "slow"  # by its description length
    assert summary["suggested_seconds"] > 15


def test_plain_run_with_only_unusable_fits_has_no_winner_and_succeeds(run_spec):
    result = run_spec(
        "model a = scripted(seconds: 10)  model b = scripted(seconds: 10)", "--time", "1s", "--json"
    )
    assert (result.json["best"], result.json["suggested_seconds"]) == (None, 40)


def test_compared_model_without_a_usable_fit_leaves_no_winner(run_spec):
    text = f"{TWO_MODELS}  model worse = scripted(loss: 12)"
    assert run_spec(text, "--time", "5s", "--json").json["best"] == "quick"
    assert run_spec(f"{text}  compare quick, slow, worse", "--time", "5s", "--json").json["best"] is None


@pytest.mark.parametrize(
    ("command", "option", "value"), [("run", "--folds", 5), ("curve", "--sizes", "10,50")]
)
def test_command_that_supports_nothing_exits_2_with_a_hint_that_works(
    gramdsl, run_spec, command, option, value
):
    result = run_spec("model slow = scripted(seconds: 10)", option, value, "--time", "4s", command=command)
    assert result.status == 2
    arguments = re.search(r"go on with: gramdsl (.*)", result.err)[1].split()
    summary = gramdsl(*arguments, "--json", plugins=SCRIPTED).json
    if command == "curve":
        assert [point["unseen_loss"] for point in summary["points"]] == pytest.approx([5, 5])
    else:
        assert get_losses(summary) == pytest.approx({"slow": 5})


def test_default_time_grows_with_folds_and_groups(run_spec):
    text = "model slow = scripted(seconds: 1)"
    assert run_spec(text, "--folds", 40, "--json").json["held_out_splits"] == 40

    Path("groups.csv").write_text("bird,call\n" + "".join(f"b{i // 3},{'xy'[i % 2]}\n" for i in range(90)))
    Path("data.txt").unlink()
    Path("groups.csv").rename("data.txt")
    reading = "--reader", 'table(label: "call", by: "bird")', "--then", 'per("bird")'
    runs = run_spec(text, *reading, "--json").json["runs"]
    assert [run["models"][0]["status"] for run in runs] == ["converged"] * 30
    assert run_spec(text, *reading, "--time", "10s").status == 2


def test_group_too_small_to_split_is_fitted_without_held_out_data(run_spec):
    lines = ["bird,bout,call", *(f"large,{bout},a" for bout in range(5)), "small,0,b"]
    Path("data.txt").write_text("\n".join(lines))
    reading = "--reader", 'table(label: "call", by: ["bird", "bout"])', "--then", 'per("bird")'
    result = run_spec("model m = scripted", *reading, "--folds", 3, "--json")
    assert {run["name"]: run["held_out_splits"] for run in result.json["runs"]} == {"large": 3, "small": 0}
    assert "No data is held out of small" in result.err
    assert run_spec("model m = scripted", *reading, "--folds", 6).status == 2


def test_held_out_loss_is_never_a_bound(run_spec):
    text = "model exact = scripted(loss: 9, gap: 0.001)  model bounded = scripted(loss: 5, gap: 1)"
    summary = run_spec(text, "--folds", 2, "--json").json
    assert get_losses(summary) == {"exact": pytest.approx(9), "bounded": None}
    assert summary["best"] == "bounded"  # by its description length


def test_family_past_its_limits_is_left_out(run_spec):
    limited = "model limited = scripted(max_symbols: 1)"
    result = run_spec(f"{limited}  model other = scripted", "--json")
    assert [model["name"] for model in result.json["models"]] == ["other"]
    assert "Left out: model `limited`: it takes at most 1 symbols" in result.err
    assert run_spec(limited).status == 2


def test_learn_chooses_on_held_out_data_only_without_a_limit(gramdsl, run_spec, monkeypatch):
    Path("learn.gram").write_text("model unigram = ngram(order: 1)  model other = scripted(seconds: 1)")
    monkeypatch.setattr("gramdsl.interface.spec.get_shipped_spec_path", lambda name: Path("learn.gram"))
    summary = gramdsl("learn", "data.txt", "--json", plugins=SCRIPTED).json
    assert summary["held_out_splits"] == 5
    assert (
        gramdsl("learn", "data.txt", "--time", "9s", "--json", plugins=SCRIPTED).json["held_out_splits"] == 0
    )


def test_finished_folds_leave_memory(run_spec, monkeypatch):
    live_models, live_counts, prepare = weakref.WeakValueDictionary(), [], Scripted.prepare

    def count_live_models(family, data):
        def fit(work):
            wait_until(lambda: len(live_models) <= 4)  # a fold is dropped once it is saved
            model = live_models[len(live_counts)] = prepare(family, data)(work)
            live_counts.append(len(live_models))
            return model

        return fit

    monkeypatch.setattr(checkpoint, "WRITE_INTERVAL", 0.001)
    monkeypatch.setattr(Scripted, "prepare", count_live_models)
    assert run_spec("model m = scripted", "--folds", 30, "--steps", 1).status == 0
    assert len(live_counts) == 31


@pytest.mark.parametrize(
    ("deadline", "steps", "expected"),
    [(float("inf"), None, "converged"), (float("inf"), 3, "stopped"), (0, None, "insufficient")],
)
def test_status_is_inferred_from_the_use_of_the_budget(deadline, steps, expected):
    work = Work(1, 1, steps, deadline)
    with work.part(0.5) as part:
        part.slices(lambda count: count, 10)
    assert _infer_status(Scripted(), work) == expected


@dataclass(frozen=True)
class WithRequiredOption(Scripted):
    name = "required"

    size: int = field(kw_only=True)


@dataclass(frozen=True)
class Unnormalized(Scripted):
    name = "unnormalized"

    def why_incomparable(self):
        return "it has no stop event"


def test_learn_takes_the_families_of_plugins(gramdsl):
    plugins = {"mine": create_plugin(families=[Scripted, WithRequiredOption, Unnormalized])}
    Path("data.txt").write_text("ab\naabb\nab\n")

    def learn(*arguments):
        return gramdsl("learn", "data.txt", "--steps", 5, "--json", *arguments, plugins=plugins)

    summary = learn("--out", "run").json
    assert [model["name"] for model in summary["models"]][-2:] == ["pcfg", "scripted"]
    assert gramdsl("resume", "run", "--json", plugins=plugins).json == summary
    for name in "scripted", "unnormalized":
        summary = learn("--family", name, "--out", name).json
        assert summary["best"] == name
        assert gramdsl("resume", name, "--json", plugins=plugins).json == summary
    assert "cannot be fitted with its default options" in learn("--family", "required").err
    assert "did you mean `scripted`" in learn("--family", "scriptd").err
