"""Programs with inputs: their tables, types, likelihoods and predictions."""

import functools
import json
import math
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brute_force
from gramdsl.api import Boxed, PrimitiveSet, Registry, Source, Str
from gramdsl.compiler.spec import check_spec
from support import EXAMPLES, STORED, create_family, create_plugin

FUNCTIONS = EXAMPLES / "functions"
USE_ALL_PRIMITIVES = "use strings, affixes, logic, chance, integers, reals, lists, int_sets\n"
EXAMPLE_CONSTANTS = {
    "Int": "0",
    "Bool": "true",
    "Float": "0",
    "Str": '""',
    "List": "nil",
    "IntSet": "primes(2)",
    "Char": "'a'",
}


@functools.cache
def create_row_family(result, likelihood=None):
    likelihood = likelihood or ("gaussian_noise(1)" if result == "Float" else "noisy_labels")
    return create_family(
        f"{USE_ALL_PRIMITIVES} hypotheses H(x: Row) -> {result} {{ {result} -> {EXAMPLE_CONSTANTS[result]} }}"
        f" model m = program(H, likelihood: {likelihood})"
    )


def create_row_model(result, body, lines, likelihood=None):
    family = create_row_family(result, likelihood)
    data = family.reader().read(Source("rows", "\n".join(lines)))
    return family.parse_model(Source("typed", f"F0(x) = {body}"), None, data), data


def format_cell(value):
    if isinstance(value, list | set):
        return " ".join(map(str, value)) or "ε"
    return str(value)


def predict_row(result, body, **cells):
    model, data = create_row_model(
        result, body, [";".join([*cells, "y"]), ";".join([*map(format_cell, cells.values()), "1"])]
    )
    return model.predict(data)[0]


def assert_outputs(result, expected, **cells):
    assert {body: predict_row(result, body, **cells)["output"] for body in expected} == expected


few_examples = settings(max_examples=15)
integers = st.integers(-(2**62), 2**62) | st.integers(-5, 5)


@few_examples
@given(integers, integers)
def test_integer_primitives_match_python_or_fail_on_overflow(a, b):
    expected = {
        "add": a + b,
        "sub": a - b,
        "mul": a * b,
        "div": a // b if b else None,
        "mod": a % b if b else None,
    }
    bounded = {
        f"{name}(x.a, x.b)": value if abs(value or 0) <= 2**62 else None for name, value in expected.items()
    }
    assert_outputs("Int", bounded, a=a, b=b)
    assert_outputs(
        "Bool", {"less(x.a, x.b)": a < b, "same(x.a, x.b)": a == b, "same_label(x.a, x.b)": a == b}, a=a, b=b
    )


@few_examples
@given(st.lists(st.integers(-(10**17), 10**17), max_size=4), st.lists(st.integers(-2, 2), max_size=3))
def test_list_primitives_match_python(a, b):
    assert_outputs(
        "List", {"concat(x.a, x.b)": a + b, "cons(-7, rest(x.a))": [-7, *a[1:]], "nil": []}, a=a, b=b
    )
    assert_outputs(
        "Int",
        {"first(x.a)": a[0] if a else None, "nth(x.a, 2)": a[1] if a[1:] else None, "length(x.a)": len(a)},
        a=a,
    )
    assert_outputs("Bool", {"is_nil(x.b)": not b}, b=b)


@few_examples
@given(st.sets(st.integers(-4, 6)), st.sets(st.integers(-4, 6)), st.integers(-5, 7))
def test_set_primitives_match_python(a, b, n):
    expected = {
        "either(x.a, x.b)": a | b,
        "both(x.a, x.b)": a & b,
        "without(x.a, x.b)": a - b,
        "shifted(x.a, x.n)": {item + n for item in a},
    }
    assert_outputs("IntSet", {body: sorted(items) for body, items in expected.items()}, a=a, b=b, n=n)
    assert_outputs("Bool", {"member(x.n, x.a)": n in a, "same(size(x.a), 2)": len(a) == 2}, a=a, n=n)


def test_number_set_real_and_affix_primitives_return_expected_values():
    sets = {
        "primes(12)": [2, 3, 5, 7, 11],
        "squares(16)": [1, 4, 9, 16],
        "powers(3, 27)": [3, 9, 27],
        "multiples(4, 9)": [4, 8],
        "interval(-1, 1)": [-1, 0, 1],
    }
    assert_outputs(
        "IntSet",
        sets
        | {f"{name}(1000000000000000000)": None for name in ("primes", "squares")}
        | {"interval(0, 500000)": None},
        a=0,
    )
    reals = {
        "plus(x.a, 1)": 3.5,
        "subtract(1, x.a)": -1.5,
        "times(x.a, real(2))": 5,
        "divide(1, x.a)": 0.4,
        "power(x.a, 2)": 6.25,
    }
    reals |= {
        f"{name}(x.a)": pytest.approx(getattr(math, name)(2.5)) for name in ("exp", "log", "sin", "cos")
    }
    assert_outputs(
        "Float", reals | dict.fromkeys(["divide(1, 0)", "log(-1)", "exp(1000)", "power(-1, 1/2)"]), a="2,5"
    )
    assert_outputs(
        "Str", {"last(x.a)": "c", "but_last(x.a)": "ab", 'last("")': "", 'but_last("")': ""}, a="abc"
    )
    assert_outputs(
        "Bool",
        {
            "starts_with(x.a, x.b)": True,
            "ends_with(x.a, x.b)": False,
            "ends_with(x.b, x.a)": False,
            "below(1, 2)": True,
        },
        a="abc",
        b="ab",
    )
    assert_outputs("Str", {"but_last(x.a)": "the old"}, a="the old dog")


def test_a_random_program_has_a_distribution():
    prediction = predict_row("Int", "add(between(1, x.a), pick(interval(0, 1)))", a=2)
    assert {entry["output"]: entry["probability"] for entry in prediction["outputs"]} == {
        1: 0.25,
        2: 0.5,
        3: 0.25,
    }
    assert (prediction["output"], prediction["mean"]) == (2, 2)
    prediction = predict_row("List", "if(flip(1/4), x.a, cons(1, x.a))", a=[5])
    assert prediction["outputs"] == [
        {"output": [1, 5], "probability": 0.75},
        {"output": [5], "probability": 0.25},
    ]


def test_noisy_labels_mixes_the_output_with_a_uniform_guess():
    model, data = create_row_model(
        "Char",
        "if(flip(3/4), x.a, 'red')",
        ["a,y", "blue,blue", "blue,red", "blue,green"],
        "noisy_labels(0.3)",
    )
    assert np.exp(model.log_probabilities(data)) == pytest.approx([0.7 * 0.75 + 0.1, 0.7 * 0.25 + 0.1, 0.1])


@few_examples
@given(st.text("ab", max_size=4), st.text("ab", max_size=4))
def test_prefix_noise_is_tail_noise(word, observed):
    body, lines = (
        'if(flip(1/3), x.word, append(x.word, "a" "b"))',
        ["word,result", f"{word or 'ε'},{observed or 'ε'}"],
    )
    model, data = create_row_model("Str", body, lines, "prefix_noise(0.2)")
    strings = {word: Fraction(1, 3), word + "ab": Fraction(2, 3)}
    assert model.log_probabilities(data)[0] == pytest.approx(
        brute_force.compute_noisy_log_probability(strings, observed, 2, Fraction(1, 5))
    )


def test_gaussian_noise_mixes_outputs_and_integrates_its_variance():
    def compute_normal_density(error, sd):
        return np.exp(-((error / sd) ** 2) / 2) / (sd * math.sqrt(math.tau))

    model, data = create_row_model("Float", "if(flip(1/4), x.a, 0)", ["a,y", "3,2"], "gaussian_noise(2)")
    assert np.exp(model.log_probabilities(data)) == pytest.approx(
        [compute_normal_density(1, 2) / 4 + 3 * compute_normal_density(2, 2) / 4]
    )
    deterministic_family = create_family(
        "hypotheses H(a: Float) -> Float { Float -> a } model m = program(H, likelihood: gaussian_noise)"
    )
    data = deterministic_family.reader().read(Source("rows", "a,y\n1,2\n5,3\n5,3\n0,8"))
    log_variances, scale = np.linspace(-20, 20, 200_001), (1e-3 * np.std([2, 3, 3, 8])) ** 2 / 2
    prior = np.sqrt(scale / math.pi) * np.exp(
        -log_variances / 2 - scale / np.exp(log_variances)
    )  # of the log variance
    total = np.trapezoid(
        prior * math.prod(compute_normal_density(error, np.exp(log_variances / 2)) for error in (1, 2, 2, 8)),
        log_variances,
    )
    assert deterministic_family.parse_model(Source("typed", "F0(a) = a"), None, data).summary()[
        "log_likelihood"
    ] == pytest.approx(math.log(total))


@pytest.mark.parametrize(
    ("name", "steps", "new_rows", "expected"),
    [
        (
            "concept",
            400_000,
            "colour,shape,size\nblue,circle,huge\npink,star,small\nblue,star,large",
            [True, True, False],
        ),
        ("number-game", 400_000, "N\n32\n10\n4", [True, False, True]),
        ("plurals", 4_000_000, "singular\nwug\nzix\nquzzy", ["wugs", "zixes", "quzzies"]),
        ("reverse", 2_000_000, "xs\n1 20 -3 4 5 6 7 8\nε", [[16, 14, 12, 10, 8, -6, 40, 2], []]),
        (
            "curve",
            4_000_000,
            "x\n1\n-2.5",
            pytest.approx([1.5 + 3 * math.sin(1), 9.375 + 3 * math.sin(-2.5)], abs=0.2),
        ),
    ],
)
def test_each_example_finds_its_answer(gramdsl, name, steps, new_rows, expected):
    (model,) = gramdsl(
        "run", FUNCTIONS / f"{name}.gram", "--steps", steps, "--seed", 1, "--out", "run", "--json"
    ).json["models"]
    Path("new.csv").write_text(new_rows)
    assert [
        entry["output"] for entry in gramdsl("predict", "run", "new.csv", "--json").json["predictions"]
    ] == expected
    spec = check_spec(Source.read(FUNCTIONS / f"{name}.gram"), Registry())
    reparsed_model = spec.models[model["name"]].parse_model(
        Source("typed", model["text"]), None, spec.data.read()
    )
    assert reparsed_model.summary()["log_likelihood"] == pytest.approx(model["log_likelihood"])
    assert reparsed_model.summary()["log_prior"] >= model["log_prior"] - 1e-9


CLEAN_TABLE = "dose,group,response\n0.5,é,1.25\n1.5,b,2.5\n0.5,é,1.25\n"
DOSE_SPEC = """use reals, logic
hypotheses H(dose: Float, x: Row) -> Float {
  Float -> dose | if(features(x.group), 1, 2) | plus(Float, Float) [1/2]
}
model m = program(H, likelihood: gaussian_noise(1), limits: limits(nodes: 7), sampler: enumerate)"""


def compute_evidence(gramdsl, text, *options):
    Path("a.gram").write_text(DOSE_SPEC)
    Path("a.csv").write_bytes(text.encode())
    return gramdsl("run", "a.gram", "--data", "a.csv", "--json", *options).json["models"][0]["log_evidence"]


@pytest.mark.parametrize(
    ("text", "reader"),
    [
        ("\ufeff" + CLEAN_TABLE.replace("\n", "\r\n"), "rows"),
        (CLEAN_TABLE.replace(",", ";").replace(".", ","), "rows"),
        (CLEAN_TABLE.replace(",", "\t").replace("é", "e\u0301"), "rows"),
        ("Study 2,,\n\n" + CLEAN_TABLE.replace("\n", "\n,,\n").replace("dose,group", "DOSE , Group"), "rows"),
        ("response,n,group,dose\n1.25,2,é,0.5\n2.5,1,b,1.5\n", 'rows(output: "response", count: "n")'),
        (
            "dose,group,response,notes\n0.5,é,1.25,a\n1.5,b,2.5,\n0.5,é,1.25,\n",
            'rows(["dose", "group"], "response")',
        ),
    ],
)
def test_a_table_in_any_common_layout_gives_the_same_evidence(gramdsl, text, reader):
    assert compute_evidence(gramdsl, text, "--reader", reader) == pytest.approx(
        compute_evidence(gramdsl, CLEAN_TABLE)
    )


@pytest.mark.parametrize(
    ("spec", "text", "message"),
    [
        ("regression", "x,y\n1,2\n\n3,NA\n", 'a.csv:4: the `y` is "NA"'),
        ("regression", "1,2\n3,4\n", "a.csv:1: this table has no header"),
        ("regression", "y,x\n1,2\n", "as the last column that is the output"),
        ("regression", "a,b,y\n1,2,3\n", "no column `x`"),
        ("regression", "x,y\n", "has no sequences"),
        ("concepts", "a,y\nb,yes\nc,maybe\n", 'a.csv:3: the `y` is "maybe", which is not Bool'),
        ("concepts", "a,b,y\nb,c,yes\nc,,no\n", 'a.csv:3: the `b` is ""'),
        ("concepts", "y\nyes\n", "`features` needs"),
        ("concepts", "red,big,yes\nred,small,no\n", "a.csv:1: this row may be an example"),
        (
            "rewriting",
            "walk,walked\ngo,went\njump,jumped\n",
            "a.csv:1: this row may be an example",
        ),
        ("rewriting", "tie,untie\ndo,undo\n", "this row may be an example"),
        ("rewriting", "abb,bba\nab,ba\n", "this row may be an example"),
        ("rewriting", "Past tense study, pilot\nverb,past\nwalk,walked\n", "this row may be an example"),
        ("numbers", "n\n5\n101\n", "a.csv:3: 101 is not among the numbers"),
        ("numbers", "n\n5\n1.5\n", "write an integer"),
        ("lists", "a,b\n1 2,3 x\n", 'a.csv:2: the `b` is "3 x", which is not List'),
    ],
)
def test_a_bad_table_is_rejected_with_its_cause(gramdsl, spec, text, message):
    Path("a.csv").write_text(text)
    result = gramdsl("check", spec, "--data", "a.csv")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ("concepts", "x1,x2,y\ny,y,y\ny,n,n\nn,y,n\nn,n,n\n"),
        ("rewriting", "input,output\nwalk,walked\nput,put\n"),
        ("rewriting", "verb,verb_past\nwalk,walked\n"),
    ],
)
def test_a_header_that_resembles_its_rows_is_a_header(gramdsl, spec, text):
    Path("a.csv").write_text(text)
    assert gramdsl("check", spec, "--data", "a.csv").status == 0


def test_later_labels_may_be_reformatted_and_row_numbers_are_not_features(gramdsl):
    Path("a.csv").write_text("ID,on,colour,y\n" + "".join(f"{n},{n % 2},red,{n % 2}\n" for n in range(12)))
    log = gramdsl("run", "concepts", "--data", "a.csv", "--steps", 50_000, "--out", "run").err
    assert 'the features are "on", "colour"; the output is "y"' in log
    Path("b.csv").write_text("on,colour\n1,red\n1.0,red\nTRUE,pink\nFalse,red\n")
    result = gramdsl("predict", "run", "b.csv", "--json")
    assert [entry["output"] for entry in result.json["predictions"]] == [True, True, True, False]
    assert '`colour` that the model has not seen: "pink"' in result.err
    Path("b.csv").write_text("on,colour\n1,red\n1,Red\n")
    assert (
        'b.csv:3: the `colour` is "Red", and the model knows "red"' in gramdsl("predict", "run", "b.csv").err
    )


def test_a_primitive_cannot_compare_a_symbol_with_text():
    def ends_in_p(word: Str) -> bool:
        return word[-1] == "p"

    with pytest.raises(TypeError, match="never equals 'p'"):
        PrimitiveSet("mine").primitive(ends_in_p)


def test_models_of_rows_are_compared_with_each_other_alone(gramdsl):
    spec = f'import concepts data d = "{FUNCTIONS / "objects.csv"}"\n'
    spec += (
        "model m = program(Dnf, likelihood: noisy_labels, limits: limits(each(4, 16)), sampler: enumerate)\n"
    )
    Path("a.gram").write_text(spec + "compare m")
    result = gramdsl("run", "a.gram", "--json", "--seed", 1).json
    assert "16" in result["best"]
    assert (result["baselines"], result["verdict"]) == ([], None)
    assert all(0 < entry["held_out_loss"] < math.log(2) for entry in result["comparison"])
    Path("a.gram").write_text(spec + "model other = hmm")
    assert "different kinds of data" in gramdsl("check", "a.gram").err


class Interval(Boxed):
    @classmethod
    def read(cls, text):
        return list(map(int, text.split("-")))

    @classmethod
    def show(cls, units):
        return "-".join(map(str, units))


def test_a_plugins_type_is_parsed_and_formatted(gramdsl):
    spans = PrimitiveSet("spans")

    @spans.primitive
    def same_span(span: Interval) -> Interval:
        return span

    plugins = {"mine": create_plugin(primitives=[spans])}
    Path(
        "a.gram"
    ).write_text("""use spans hypotheses H(a: Interval, b: Interval) -> Interval { Interval -> a | b }
        model m = program(H, likelihood: noisy_labels, sampler: enumerate)""")
    Path("a.csv").write_text("a,b,y\n1-2,3-4,3-4\n")
    gramdsl("run", "a.gram", "--data", "a.csv", "--out", "run", plugins=plugins)
    (prediction,) = gramdsl("predict", "run", "a.csv", "--json", plugins=plugins).json["predictions"]
    assert (prediction["output"], prediction["probability"]) == ("3-4", pytest.approx(1))


STORED_ROWS = STORED / "format-1-rows"


def test_a_stored_run_gives_its_stored_predictions(gramdsl):
    actual = gramdsl("predict", STORED_ROWS / "run", STORED_ROWS / "data.txt", "--json").json["predictions"]
    expected = json.loads((STORED_ROWS / "predictions.json").read_text())["predictions"]
    assert actual == [pytest.approx(entry) for entry in expected]


@pytest.mark.parametrize("derivation", ["", "99999", "-1", "0 0 0 0", "3"])
def test_a_damaged_derivation_is_rejected_before_it_runs(gramdsl, derivation):
    file = shutil.copytree(STORED_ROWS / "run", Path("run")) / "models" / "0.json"
    saved = json.loads(file.read_text())
    saved["posterior"]["members"][0]["derivation"] = derivation
    file.write_text(json.dumps(saved))
    assert "damaged" in gramdsl("predict", "run", STORED_ROWS / "data.txt").err
