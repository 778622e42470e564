"""These tests check that a plugin's mistake is reported at the plugin's own line."""

import re
from pathlib import Path

import pytest

from plugin_templates import render_template

HEADER = "from dataclasses import dataclass\nfrom gramdsl.api import *\n"
REGISTER_STEP = "\n@hookimpl\ndef register_steps():\n    return [Mine]\n"
STEP = '@dataclass(frozen=True)\nclass Mine(Step):\n    name = "mine"\n'


def assert_error_at_marked_line(result, source, expected_message):
    (line_number,) = [number for number, line in enumerate(source.split("\n"), 1) if "# error" in line]
    assert result.status == 2
    assert f"\nmine.py:{line_number}:" in f"\n{result.err}", result.err
    assert expected_message in result.err


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        ('class Mine(Step):  # error\n    name = "mine"' + REGISTER_STEP, "`mine` lacks: apply"),
        ("class Mine(Step):  # error\n    pass" + REGISTER_STEP, "has no `name`"),
        ("class Mine:  # error\n    pass" + REGISTER_STEP, "is not a preparation step class"),
        ("@hookimpl  # error\ndef register_step():\n    return []", "did you mean `register_steps`"),
        ("@hookimpl  # error\ndef register_steps():\n    return 1", "must return a list"),
        ("@hookimpl  # error\ndef register_primitives():\n    return [7]", "7 is not a primitive set"),
    ],
)
def test_invalid_registration_is_reported_at_its_definition(gramdsl, body, expected_message):
    Path("mine.py").write_text(HEADER + body)

    result = gramdsl("check", "fleet", "--plugin", "mine.py")

    assert_error_at_marked_line(result, HEADER + body, expected_message)


@pytest.mark.parametrize(
    ("method", "expected_message"),
    [
        ("def apply(self, data):\n        return {}['key']  # error", "KeyError: 'key'"),
        ("def apply(self, data):\n        return data.mapped(None)  # error", "TypeError"),
    ],
)
def test_exception_in_a_plugin_method_is_reported_at_its_line(gramdsl, method, expected_message):
    source = f"{HEADER}{STEP}    {method}{REGISTER_STEP}"
    Path("mine.py").write_text(source)
    Path("a.gram").write_text('data d = ["ab"] then mine  model m = ngram')

    result = gramdsl("run", "a.gram", "--steps", 1, "--plugin", "mine.py")

    assert_error_at_marked_line(result, source, expected_message)


def test_step_result_of_the_wrong_type_is_reported_at_its_method(gramdsl):
    source = f"{HEADER}{STEP}    def apply(self, data):  # error\n        return []{REGISTER_STEP}"
    Path("mine.py").write_text(source)
    Path("a.gram").write_text('data d = ["ab"] then mine  model m = ngram')

    result = gramdsl("run", "a.gram", "--steps", 1, "--plugin", "mine.py")

    assert_error_at_marked_line(result, source, "must return a `Dataset`, got list")


def test_exception_outside_any_plugin_is_not_attributed_to_one(gramdsl, monkeypatch):
    Path("mine.py").write_text(
        f"{HEADER}{STEP}    def apply(self, data):\n        return data{REGISTER_STEP}"
    )
    monkeypatch.setattr("gramdsl.compiler.spec.parse_spec", lambda source: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        gramdsl("check", "fleet", "--plugin", "mine.py")


def add_mistake(template, original, replacement, marker):
    """Write `mine.py` from `template` with one replacement, and mark the line that matches `marker`."""
    source = render_template(template, "mine")
    assert original in source
    lines = source.replace(original, replacement).split("\n")
    source = "\n".join(f"{line}  # error" if re.search(marker, line) else line for line in lines)
    Path("mine.py").write_text(source)
    return source


SCORES = "api.score_automaton(self.convert_to_automaton(), data, counts)"
SAMPLE = "api.sample_automaton(self.convert_to_automaton(), count, generator)"
FIT = "lambda work: self.select_period(data, work)"


@pytest.mark.parametrize(
    ("original", "replacement", "marker", "command", "expected_message"),
    [
        ("    family: Per", "    owner: Per", "@dataclass$", None, "must have a `family`"),
        (FIT, "self.fit_period(data, 1)", "def prepare", None, "must return a function"),
        (FIT, "lambda work: None", "def prepare", None, "must return a `Model`, got NoneType"),
        ("return self.metrics", "return {}", "def summary", None, "the key `log_likelihood`"),
        ("return self.metrics", "return self.metrics | {'status': 'ok'}", "def summary", None, "got 'ok'"),
        ("return self.metrics", "return self.metrics | {'bic': np.nan}", "def summary", None, "got nan"),
        (SCORES, f"{SCORES}[1:]", "def log_prob", None, "one value per distinct item"),
        (SCORES, f"{SCORES} * np.nan", "def log_prob", None, "returned NaN"),
        (SCORES, f"list({SCORES})", "def log_prob", None, "a NumPy array, got list"),
        ('"counts": self.counts.tolist()', "", "def save", None, "must return JSON"),
        ("return [api.Section", "return [dict(), api.Section", "def describe", None, "got dict"),
        ('saved["counts"]', 'saved["count"]', '"count"', "sample", "load` failed (KeyError: 'count')"),
        ("return PeriodicModel(family,", "PeriodicModel(family,", "@classmethod", "sample", "got NoneType"),
        (SAMPLE, "['ab'] * count", "def sample", "sample", "as a tuple of symbols, got str"),
        (SAMPLE, "[(0, 1)] * count", "def sample", "sample", "each symbol as a str, got 0"),
        (".normalize_weights()", "", "def convert_to", "classify", "of the state Q0 sum to"),
    ],
)
def test_mistake_of_a_family_is_reported_at_its_line(
    gramdsl, original, replacement, marker, command, expected_message
):
    Path("a.gram").write_text('data d = ["ab", "abab"]  model m = mine')
    arguments = "run", "a.gram", "--out", "run"
    if command:  # it opens a run that the plugin made before it had the mistake
        Path("mine.py").write_text(render_template("family", "mine"))
        assert gramdsl(*arguments, "--plugin", "mine.py").status == 0
        arguments = command, "run"
    source = add_mistake("family", original, replacement, marker)

    result = gramdsl(*arguments, "--plugin", "mine.py")

    assert_error_at_marked_line(result, source, expected_message)


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ("return replace(", "return songs or replace(", "must return a `Dataset`, got list"),
        ("Dataset.of(songs)", "Dataset.of([[1, 2]])", "each symbol as a str"),
        ('{"singer": singers}', "singers", "must be a dict, got list"),
    ],
)
def test_mistake_of_a_reader_is_reported_at_its_line(gramdsl, original, replacement, expected_message):
    source = add_mistake("reader", original, replacement, "def read")
    Path("songs.txt").write_text("# mine\nada: a-b\n")

    result = gramdsl("data", "songs.txt", "--plugin", "mine.py")

    assert_error_at_marked_line(result, source, expected_message)
