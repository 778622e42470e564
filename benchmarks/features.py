"""Measure the wall time and peak memory of every feature: command line, Python API and a peer.

uv run --group dev --with aalpy python benchmarks/features.py [--fleet BUILT_CHECKOUT] [--only PATTERN]
"""

import argparse
import itertools
import re
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from command import GRAMDSL, PROJECT_ROOT, Measurement, measure_command, print_header, print_row
from datasets import write_event_table, write_random_points, write_random_sequences

SIZES = {"small": (100, 40, 20), "large": (10**6, 10**4, 10**4)}  # counts of sequences, points and sentences
PEER_TIMEOUT = 30
MAX_REPEATED_SECONDS = 2
REPEAT_COUNT = 3
SPECS = {
    "hmm": "model m = hmm(states: 8, restarts: 1, iterations: 10, prune: 0)",
    "ngram": "model m = ngram(3)",
    "automaton": "model m = automaton(0.05)",
    "programs": "import fleet  model m = program(Fleet)",
    "english": f'import "{PROJECT_ROOT}/examples/hierarchy/english.gram"  model m = pcfg(English)',
}


@dataclass(frozen=True)
class Feature:
    """This is one feature's commands. They are templates whose fields come from `prepare_inputs`."""

    name: str
    command: str
    python_expression: str = ""
    peer_command: str = ""  # a function of peers.py, or a Fleet model (capitalised), with its arguments
    sizes: tuple[str, ...] = tuple(SIZES)


def create_fit_feature(name: str, spec: str, data: str, steps: int, peer_command: str = "") -> Feature:
    command = f"run {spec} --data {data} --steps {steps} --seed 1"
    return Feature(name, command, f"Spec.read('{spec}').fit('{data}', steps={steps}, seed=1)", peer_command)


FEATURES = [
    Feature("`--help`", "--help", "Spec", sizes=("small",)),
    Feature("`check`", "check {english}", "Spec.read('{english}')", sizes=("small",)),
    Feature("Read lines", "data {lines}", "Data('{lines}').summary()", "read_lines {lines}"),
    Feature("Read a table", "data {events}", "Data('{events}').summary()", "read_table {events}"),
    create_fit_feature("Fit an HMM, 10 iterations", "{hmm}", "{lines}", 10, "fit_hmm {lines}"),
    create_fit_feature("Fit a trigram", "{ngram}", "{lines}", 1, "fit_ngram {lines}"),
    create_fit_feature("Alergia", "{automaton}", "{lines}", 1, "fit_automaton {lines}"),
    create_fit_feature("Fit a grammar, 10 iterations", "{english}", "{sentences}", 10),
    create_fit_feature(
        "Programs, 20,000 proposals",
        "{programs}",
        "{sentences}",
        20_000,
        "FormalLanguageTheory-Complex --input={stem} --alphabet=adnptv --nfactors=1 --steps=20000",
    ),
    create_fit_feature("Formulas, 20,000 proposals", "regression", "{points}", 20_000),
    Feature("`learn` for 3 s", "learn {lines} --time 3", "learn('{lines}', time=3)"),
    Feature("`curve`", "curve {ngram} --data {lines}", "Spec.read('{ngram}').curve('{lines}')"),
    Feature(
        "Score, an HMM",
        "score {hmm_run} {lines}",
        "Run.open('{hmm_run}').score('{lines}')",
        "score_hmm {lines}",
    ),
    Feature("Score, a program", "score {program_run} {lines}", "Run.open('{program_run}').score('{lines}')"),
    Feature("`decode`", "decode {hmm_run} {lines}", peer_command="decode_hmm {lines}"),
    Feature(
        "Sample, an HMM",
        "sample {hmm_run} -n {count}",
        "Run.open('{hmm_run}').sample({count})",
        "sample_hmm {small_lines} {count}",
    ),
    Feature(
        "Sample, a program", "sample {program_run} -n {count}", "Run.open('{program_run}').sample({count})"
    ),
    Feature(
        "`parse`",
        "parse {english} --model English --data {sentences}",
        peer_command="parse_sentences {nltk} {sentences}",
    ),
    Feature("`predict`", "predict {formula_run} {points}", "Run.open('{formula_run}').predict('{points}')"),
    Feature("`posterior`", "posterior {formula_run}", "Run.open('{formula_run}').draws()", sizes=("small",)),
    Feature("`report`", "report {hmm_run}", "Run.open('{hmm_run}').report()"),
]


def prepare_inputs(
    directory: Path, sequence_count: int, point_count: int, sentence_count: int
) -> dict[str, object]:
    """Write specs, data files and runs to `directory`, and return the values of the template fields."""
    paths = {name: directory / f"{name}.gram" for name in SPECS}
    for name, text in SPECS.items():
        paths[name].write_text(text)
    paths["lines"] = write_random_sequences(directory / "lines.txt", sequence_count)
    paths["small_lines"] = write_random_sequences(directory / "small-lines.txt", 100)
    paths["events"] = write_event_table(directory / "events.csv", paths["lines"])
    paths["points"] = write_random_points(directory / "points.csv", point_count)
    paths["small_points"] = write_random_points(directory / "small-points.csv", 40)

    english_commands: dict[str, list[object]] = {
        "sentences": ["sample", "-n", sentence_count, "--seed", 1],
        "nltk": ["convert", "--to", "nltk"],
    }
    for name, arguments in english_commands.items():
        measurement = measure_command(*GRAMDSL, *arguments, paths["english"], "--model", "English")
        paths[name] = directory / f"{name}.text"
        paths[name].write_text(measurement.stdout)
    fleet_input = "".join(f"{line}\t1\n" for line in paths["sentences"].read_text().split())
    for name in "sentences.txt", "sentences-100.txt":  # Fleet derives both names from --input.
        (directory / name).write_text(fleet_input)

    runs = {
        "hmm_run": (paths["hmm"], paths["lines"], 10),
        "program_run": (paths["programs"], paths["lines"], 50_000),
        "formula_run": ("regression", paths["small_points"], 10**6),
    }
    for name, (spec, data_path, steps) in runs.items():
        paths[name] = directory / name
        options = "--data", data_path, "--steps", steps, "--seed", 1, "--out", paths[name]
        measure_command(*GRAMDSL, "run", spec, *options)
    return {**paths, "count": sequence_count, "stem": directory / "sentences"}


def measure_median(*arguments: object, timeout: float | None = None) -> Measurement:
    """Measure the command `arguments`. If it is fast, repeat it and return the run with the median time."""
    first_run = measure_command(*arguments, timeout=timeout)
    if first_run.wall_seconds >= MAX_REPEATED_SECONDS:
        return first_run
    runs = [first_run, *(measure_command(*arguments) for _ in range(REPEAT_COUNT - 1))]
    return sorted(runs, key=lambda run: run.wall_seconds)[REPEAT_COUNT // 2]


def format_usage(measurement: Measurement) -> str:
    return f"{measurement.wall_seconds:.2f} s, {measurement.peak_megabytes:,.0f} MB"


def measure_peer(command: str, fleet_directory: Path | None) -> Measurement | None:
    """Measure the peer's `command`. Return None if it is empty, or needs Fleet and Fleet is absent."""
    if not command:
        return None
    name, *arguments = shlex.split(command)
    if name[0].islower():
        script = PROJECT_ROOT / "benchmarks" / "peers.py"
        return measure_median(sys.executable, script, name, *arguments, timeout=PEER_TIMEOUT)
    if fleet_directory is None:
        return None
    return measure_median(fleet_directory / "Models" / name / "main", *arguments, timeout=PEER_TIMEOUT)


def measure_feature(feature: Feature, inputs: dict[str, object], fleet_directory: Path | None) -> list[str]:
    """Return the cells of `feature` on `inputs`: command line, Python, peer and ratio."""
    command_run = measure_median(*GRAMDSL, *shlex.split(feature.command.format(**inputs)))
    python_cell = ""
    if feature.python_expression:
        code = f"import gramdsl; gramdsl.{feature.python_expression.format(**inputs)}"
        python_cell = format_usage(measure_median(sys.executable, "-c", code))
    cells = [format_usage(command_run), python_cell]

    peer_run = measure_peer(feature.peer_command.format(**inputs), fleet_directory)
    if peer_run is None:
        return [*cells, "", ""]
    ratio = f"{peer_run.wall_seconds / command_run.wall_seconds:.1f}"
    if peer_run.is_timed_out:
        return [*cells, f"over {PEER_TIMEOUT} s", f"over {ratio}"]
    return [*cells, format_usage(peer_run), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleet", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="a regular expression that selects features by name")
    options = parser.parse_args()
    print_header("Feature", "Input", "Command line", "Python", "Peer", "Ratio")
    with tempfile.TemporaryDirectory() as directory:
        inputs_by_size = {}
        for size, counts in SIZES.items():
            Path(directory, size).mkdir()
            inputs_by_size[size] = prepare_inputs(Path(directory, size), *counts)
        for feature, size in itertools.product(FEATURES, SIZES):
            if size in feature.sizes and re.search(options.only, feature.name):
                print_row(feature.name, size, *measure_feature(feature, inputs_by_size[size], options.fleet))


if __name__ == "__main__":
    main()
