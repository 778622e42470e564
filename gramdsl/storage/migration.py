"""Converting what earlier releases stored to the present format. No other module knows the old formats.

In checkpoints of format 1 (release 0.3.0 and before), the built-in families identified their state by call
order, results had no status, and folds were drawn by another splitter.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import require_sequences
from gramdsl.evaluation.comparison import BASELINE_SUFFIX, FULL_STAGE
from gramdsl.evaluation.parts import Part
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.extension.status import FitStatus

type Json = dict[str, Any]

BUILT_IN_FAMILIES = "program", "hmm", "pcfg", "automaton", "ngram"
CHAINS_FINGERPRINT = re.compile(r"programs [0-9a-f]{64}")

# The state of a built-in sampler is recognised by the layout of its rungs or of its cursor.
OLD_RUNG_FIELDS = (
    *("temperature", "log_gap", "swap_chance", "swap_total", "swaps_before", "proposals", "accepted"),
    *("chain", "size", "log_prior", "tempered", "has_been_hottest", "round_trips"),
)
OLD_CURSOR_FIELDS = "size", "depth", "was_cut", "is_finished", "count", "log_evidence"
OLD_LEADERBOARD_FIELDS = "log_posterior", "spelling", "size"
RENAMED_SAMPLER_KEYS = {
    "sampler.drawn_nodes": "sampler.draw_nodes",
    "sampler.known": "sampler.likelihood_cache",
    "sampler.reported": "sampler.submitted_hash",
    "sampler.view": "sampler.surrogate_settings",
}
RENAMED_SAMPLER_FIELDS = {
    "accepted": "accepted_count",
    "anchor": "reference_beta",
    "colder": "log_colder_sum",
    "count": "program_count",
    "has_been_hottest": "has_visited_hottest",
    "own": "log_reference_sum",
    "proposals": "proposal_count",
    "round_trips": "round_trip_count",
    "rounds": "round_count",
    "spelling": "program_hash",
    "swap_chance": "swap_probability",
    "swaps_before": "previous_swap_total",
    "tempered": "tempered_term",
    "turn": "iteration",
    "was_cut": "was_pruned",
}


def migrate_index(index: Json) -> Json:
    """Add to the content of `run.json` the keys that its release did not write."""
    if "runs" in index:
        return index
    defaults: Json = {key: [] for key in ("evidence", "caveats", "comparison", "baselines", "plugin_files")}
    migrated = index | {"data": {"steps": [], "group": {}, **index["data"]}}
    return {**defaults, "default_model": index["best"], **migrated}


def migrate_model(family_name: str, saved: Json) -> Json:
    """Add to a stored model the keys that its release did not write."""
    if family_name == "program":
        return {"history": None, "posterior": None, "weighs_unseen_symbols": False, **saved}
    return saved


def migrate_state(state: Json) -> Json:
    """Convert the content of `checkpoint/state.json`."""
    if state.get("format") != 1:
        return state
    plan = {"plugin_files": [], "plugins": None, "was_in_memory": False, **state["plan"]}
    return state | {"format": 2, "plan": plan, "curve": None}


def migrate_fit(saved: Json, parts: Mapping[str, Part]) -> Json:
    """Convert the content of a `checkpoint/fit-*.npz` file. `parts` are the run's, by name."""
    if "format" in saved:
        return saved
    saved = saved | {"journal": _migrate_chains(saved["journal"])}
    part_name, stage, *_, model_name = saved["place"]
    migrated = saved | {"format": 2, "warm_starts": []}
    if stage != FULL_STAGE:  # scored on a new fold, the model would be tested on its own training data
        return migrated | {
            "journal": _create_empty_state(),
            "fitted": None,
            "is_done": False,
            "is_complete": False,
        }
    result = saved["fitted"]
    if result:
        status = FitStatus.CONVERGED if saved["is_complete"] else FitStatus.STOPPED
        migrated["fitted"] = result | {
            "figures": {"status": status, **result["figures"]},
            "model": migrate_model(result["family"], result["model"]),
        }

    part = parts[part_name]
    family = part.spec.models.get(model_name)
    family_name = family.name if family else model_name.removesuffix(BASELINE_SUFFIX)
    if family_name not in BUILT_IN_FAMILIES:  # a plugin's unnamed state is still found by call order
        return migrated
    if family_name == "program":
        return migrated | {"journal": _name_program_state(saved["journal"])}
    if not getattr(family, "start", None):  # a declared model is its own start
        model = None
        if family_name == "hmm":
            model = _convert_hmm_trial(
                saved["journal"], require_sequences(part.data), getattr(family, "has_stops", True)
            )
        elif family_name == "pcfg":
            model = _convert_pcfg_trial(saved["journal"], require_sequences(part.data))
        migrated["warm_starts"] = [{"family": family_name, "model": model}] if model else []
    return migrated | {"journal": _create_empty_state()}


def _migrate_chains(state: Json) -> Json:
    """Return the checkpoint tree `state` with the current names in the states of its program searches."""
    migrated = state | {"inner": {key: _migrate_chains(child) for key, child in state["inner"].items()}}
    search = state["value"]
    if CHAINS_FINGERPRINT.fullmatch(state["about"]) and search:
        migrated["value"] = search | {
            "leader": _migrate_run_state(search["leader"]),
            "tasks": [task | {"state": _migrate_run_state(task["state"])} for task in search["tasks"]],
        }
    return migrated


def _migrate_run_state(state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return one run's `state` with the current keys and field names. A plugin sampler's are unchanged."""
    layouts = {array.dtype.names for array in state.values()}
    is_built_in = OLD_RUNG_FIELDS in layouts or OLD_CURSOR_FIELDS in layouts
    migrated = {}
    for key, array in state.items():
        if array.dtype.names and (is_built_in or array.dtype.names == OLD_LEADERBOARD_FIELDS):
            array = _rename_fields(array)
        migrated[RENAMED_SAMPLER_KEYS.get(key, key) if is_built_in else key] = array
    return migrated


def _rename_fields(array: np.ndarray) -> np.ndarray:
    """Return a view of the structured `array` with `RENAMED_SAMPLER_FIELDS` applied."""
    fields: Mapping[str, Any] = array.dtype.fields or {}
    layout: Any = {
        "names": [RENAMED_SAMPLER_FIELDS.get(name, name) for name in fields],
        "formats": [field[0] for field in fields.values()],
        "offsets": [field[1] for field in fields.values()],
        "itemsize": array.itemsize,
    }
    return np.asarray(array.view(np.dtype(layout)))


def _create_empty_state() -> Json:
    return CheckpointState().save()


def _name_program_state(state: Json) -> Json:
    """Keep the sampler's chains under their name. The searches that only suggest programs start again."""
    children = {}
    for key, child in state["inner"].items():
        if CHAINS_FINGERPRINT.fullmatch(child["about"]):
            children["chains"] = child
        elif key == "search":
            children[key] = _name_program_state(child)
    return state | {"inner": children}


def _list_job_results(state: Json) -> Iterator[list[Any]]:
    """Yield the finished results of each call of `Work.jobs`, in call order."""
    if state["about"] == "jobs":
        if state["value"]:
            yield state["value"]["results"]
        return
    for key in sorted(state["inner"], key=int):
        yield from _list_job_results(state["inner"][key])


def _convert_hmm_trial(state: Json, data: Dataset, has_stops: bool) -> Json | None:
    """Return the best finished trial as a stored `hmm` model."""
    trials = [
        trial
        for results in _list_job_results(state)
        for job_trials in results
        for trial in job_trials
        if "model" in trial["fit"]
    ]
    if not trials:
        return None
    # Trials were scored on samples of different sizes, so compare their scores per expected count.
    best = max(trials, key=lambda trial: trial["score"] / max(float(trial["fit"]["counts"].sum()), 1))
    probabilities = best["fit"]["model"]
    counts = best["fit"]["counts"]
    entries = np.flatnonzero(probabilities)
    return {
        "alphabet": data.alphabet,
        "states": [f"S{index + 1}" for index in range(best["states"])],
        "stops": has_stops,
        "lengths": [],
        "entries": entries.tolist(),
        "probabilities": probabilities[entries].tolist(),
        "counts": counts[entries].tolist(),
        "figures": best["figures"],
    }


def _convert_pcfg_trial(state: Json, data: Dataset) -> Json | None:
    """Return the best finished trial as a stored `pcfg` model."""
    trials = [trial for results in _list_job_results(state) for trial in results if trial]
    if not trials:
        return None
    best = min(trials, key=lambda trial: trial["cost"])
    rules = []
    for head, expansions in best["counts"].items():
        total = sum(count for _, count in expansions)
        rules += [{"head": head, "body": body, "probability": count / total} for body, count in expansions]
    return {
        "alphabet": data.alphabet,
        "rules": rules,
        "sequences": data.sequences,
        "symbol_counts": data.symbol_counts.tolist(),
        "figures": {"log_likelihood": best["log_likelihood"], "escape": 1 / (data.sequences + 1)},
    }
