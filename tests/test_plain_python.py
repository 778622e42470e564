"""These tests check primitives that run as plain Python, that raise, or that Numba cannot compile."""

import functools
import inspect
import itertools
import logging
import re
import signal
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

import brute_force
from gramdsl import Spec, api
from gramdsl.api import Char, Limits, List, PrimitiveSet, Registry, Set, Str, kernel
from gramdsl.conformance import ConformanceError, check_primitives, outcomes
from gramdsl.conformance.primitive_calls import PrimitiveCaller
from gramdsl.conformance.primitives import MAX_STRING_LENGTH, PrimitiveTester, collect_primitives
from gramdsl.runtime.primitives import Primitive
from gramdsl_std.primitives.reals import reals
from support import create_family, create_plugin, enumerate_outputs, load_fleet_family

plain = PrimitiveSet("plain")


@plain.primitive(python=True)
def ordered(string: Str) -> Str:
    return sorted(string)


@plain.primitive(python=True)
def shuffled(string: Str) -> Iterator[tuple[Str, float]]:
    orders = Counter(itertools.permutations(string[:4]))
    for order, count in orders.items():
        yield order, Fraction(count, orders.total())


@plain.primitive(python=True)
def max_by_length(members: Set) -> Str:
    return max(members, key=len, default=[])


@plain.primitive(python=True)
def pairs(string: Str) -> int:
    return len({string[index : index + 2] for index in range(len(string) - 1)})


@plain.primitive(python=True)
def last_run(string: Str, symbol: Char) -> Str:
    runs = re.findall(f"{symbol}+", "".join(map(str, string)))
    return string[:0].then(symbol) * len(runs[-1]) + string[-1:] if symbol in string else reversed(string)


@plain.primitive(python=True)
def sort_list(numbers: List) -> List:
    return sorted(numbers)


@plain.primitive(python=True)
def half(number: float) -> api.Prob:
    return number / 2


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("ordered", ["cab"], {"abc": 1}),
        ("shuffled", ["aab"], {"aab": 1 / 3, "aba": 1 / 3, "baa": 1 / 3}),
        ("pairs", ["ababc"], {3: 1}),
        ("last_run", ["abaac", "a"], {"aac": 1}),
        ("last_run", ["ab", "c"], {"ba": 1}),
        ("sort_list", ["3 -1 2"], {tuple(List.read("-1 2 3")): 1}),
        ("half", [1.5], {0.75: 1}),
        ("half", [3], {}),
    ],
)
def test_plain_python_primitive_returns_expected_outcomes(name, arguments, expected):
    assert outcomes(plain[name], *arguments) == expected


def test_plain_python_primitives_conform_and_run_in_programs():
    check_primitives(plain)
    text = "use strings, sets, plain  hypotheses H(x: Str) -> Str { Str -> x }  model m = program(H)"
    family = create_family(text, {"mine": create_plugin(primitives=[plain])})
    program = 'F0(x) = append(shuffled(max_by_length(union(alphabet, single("b" "a")))), ordered("b" "a"))'
    assert enumerate_outputs(program, "ab", Limits(), family) == {"abab": 0.5, "baab": 0.5}


def test_every_built_in_primitive_has_equal_results_compiled_and_uncompiled():
    built_in = collect_primitives(Registry().get_items(PrimitiveSet))
    tester = PrimitiveTester("abc", {})
    tester.run_checks(built_in, [])
    caller = PrimitiveCaller("abc", MAX_STRING_LENGTH)
    for primitive in built_in:
        if primitive in reals.members:  # in plain Python, `math` raises where compiled code returns NaN
            continue
        uncompiled = replace(primitive, python=True)
        for arguments in tester.generate_arguments(primitive):
            actual = caller.compute_distribution(uncompiled, arguments)
            expected = caller.compute_distribution(primitive, arguments)
            assert actual == expected, caller.format_call(primitive, arguments)


def test_random_programs_have_equal_outputs_compiled_and_uncompiled():
    family = create_family(load_fleet_family().format_spec())
    operators = family.hypotheses.vocabulary.operators
    operators |= {
        name: replace(operator, python=True)
        for name, operator in operators.items()
        if isinstance(operator, Primitive)
    }
    limits = Limits(steps=60)
    for seed in range(40):
        text = brute_force.format_program(brute_force.generate_random_program(seed, "abc", extras=()))
        assert enumerate_outputs(text, "abc", limits, family) == enumerate_outputs(text, "abc", limits), text


def make_primitive_set(function, **options):
    """Return a set called `mine` whose only primitive, also called `mine`, is `function`."""
    primitives = PrimitiveSet("mine")
    primitives.primitive(name="mine", **options)(function)
    return primitives


@pytest.mark.parametrize("key", [lambda string: string, len])
def test_boxed_value_from_a_previous_call_is_rejected(key):
    cache = {}

    def return_cached(string: Str) -> Str:
        return cache.setdefault(key(string), string)

    with pytest.raises(ConformanceError, match="from a previous call has expired"):
        check_primitives(make_primitive_set(return_cached, python=True))


def test_decorated_function_can_be_a_plain_python_primitive():
    @functools.cache
    def square(number: int) -> int:
        return number**2

    assert outcomes(make_primitive_set(square, python=True)["mine"], 7) == {49: 1}


def test_ctrl_c_inside_a_plain_python_primitive_propagates():
    def interrupt_if_nonzero(number: int) -> int:
        if number:
            signal.raise_signal(signal.SIGINT)
        return number

    primitive = make_primitive_set(interrupt_if_nonzero, python=True)["mine"]
    with pytest.raises(KeyboardInterrupt):
        outcomes(primitive, 1)
    assert outcomes(primitive, 0) == {0: 1}


class OddError(ValueError):
    pass


def raise_by_length(string: Str) -> Str:
    if len(string) == 1:
        raise api.PathFailedError
    if len(string) == 2:
        raise OddError(f"{len(string)} is not odd")
    return string * (5000 if len(string) == 3 else 4 // len(string))


@pytest.mark.parametrize("python", [False, True])
def test_exceptions_fail_their_paths_and_are_counted(gramdsl, python):
    Path("a.gram").write_text("""use strings, logic, chance, mine  import fleet
        hypotheses H(x: Str) -> Str { Str -> x }  model m = program(H)""")
    Path("data.txt").write_text("aaaa\n")
    primitives = make_primitive_set(raise_by_length, python=python)
    plugins = {"mine": create_plugin(primitives=[primitives])}

    def score(argument):
        program = f'F0(x) = mine(if(flip(1/4), "a" "a" "a" "a", {argument}))'
        return gramdsl("score", "a.gram", "data.txt", "--program", program, "--json", plugins=plugins)

    path_failed, too_long, odd, empty = map(score, ['"a"', '"a" "a" "a"', '"a" "a"', '""'])
    assert path_failed.json == odd.json == empty.json
    assert "raised" not in path_failed.err + too_long.err
    line = inspect.getsourcelines(raise_by_length)[1]
    assert f"test_plain_python.py:{line}) raised an exception in" in odd.err
    assert (
        f"OddError('2 is not odd') at test_plain_python.py:{line + 4}" if python else "ValueError"
    ) in odd.err
    assert "ZeroDivisionError" in empty.err
    assert "Error" not in empty.err.replace("ZeroDivisionError", "")
    counts = [int(re.search(r"`mine` .* in (\d+) call", result.err)[1]) for result in (odd, empty)]
    assert sum(counts) == primitives["mine"].code.count_exceptions().total()


def test_python_api_logs_exception_counts(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("gramdsl"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("gramdsl"), "propagate", False)
    text = 'use mine  hypotheses H(x: Str) -> Str { Str -> "a" | mine("") }  model m = program(H)'
    Spec(text, plugins=[create_plugin(primitives=[make_primitive_set(raise_by_length)])]).fit(
        ["a"], steps=100, progress=False
    )
    assert caplog.text.count("× ZeroDivisionError") == 1


def test_each_exception_is_counted_once():
    code, arena = make_primitive_set(raise_by_length)["mine"].code, api.Arena()
    for _ in range(7):
        code.call(arena.address, 0, 0, 0, 0, 0)
    assert code.count_exceptions() == {"ZeroDivisionError": 7}


@kernel
def invert(number):
    return 1 // number


def test_compiled_primitive_can_catch_an_exception():
    def invert_or_default(number: int) -> int:
        try:
            return invert(number)
        except Exception:
            return 7

    assert outcomes(make_primitive_set(invert_or_default)["mine"], 0) == {7: 1}


def undecorated_helper(number):
    return number


@kernel
def read_missing_attribute(number):
    return number.digits  # error


def calls_a_method(string: Str) -> Str:
    doubled = string * 2
    return doubled.upper()  # error


def calls_a_function(string: Str) -> Str:
    return string * undecorated_helper(2)  # error


def calls_a_kernel(string: Str) -> Str:
    return string * read_missing_attribute(2)


def misuses_a_string(string: Str) -> Str:
    return string.then("a")  # error


def imports_a_module(string: Str) -> Str:
    import math  # error

    return string * math.floor(2.5)


def returns_an_int(string: Str) -> Str:  # error
    return len(string)


def returns_a_string(string: Str) -> Set:  # error
    return string


@pytest.mark.parametrize(
    ("function", "line", "cause"),
    [
        (calls_a_method, "return doubled.upper()", "Unknown attribute 'upper' of type Str"),
        (
            calls_a_function,
            "return string * undecorated_helper(2)",
            "Untyped global name 'undecorated_helper'",
        ),
        (calls_a_kernel, "return number.digits", "Unknown attribute 'digits'"),
        (misuses_a_string, 'return string.then("a")', "No implementation"),
        (imports_a_module, "import math", "unsupported opcode"),
        (
            returns_an_int,
            "def returns_an_int(string: Str) -> Str:",
            "it returns int64, but is annotated to return Str",
        ),
        (
            returns_a_string,
            "def returns_a_string(string: Str) -> Set:",
            "it returns Str, but is annotated to return Set",
        ),
    ],
)
def test_primitive_compile_error_is_reported_at_the_authors_line(function, line, cause):
    with pytest.raises(api.InputError) as raised:
        make_primitive_set(function).compile()
    error = raised.value
    assert error.span.source.name.endswith("test_plain_python.py")
    assert error.span.text == f"{line}  # error"
    assert cause in error.message
    assert "python=True" in error.hint


def test_entry_compile_error_is_reported_at_the_authors_line():
    @api.entry
    def call_invalid_kernel(number: int) -> int:
        return read_missing_attribute(number)

    with pytest.raises(api.InputError) as raised:
        call_invalid_kernel(1)
    assert raised.value.span.text == "return number.digits  # error"
