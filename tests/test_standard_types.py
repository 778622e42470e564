"""These tests check that a plugin can use the standard value types, and cannot redefine them."""

import pytest

from gramdsl import api
from gramdsl.api import Arena, InputError, IntSet, List, PrimitiveSet, Set, finish_integers, push_integer
from gramdsl.compiler.spec import check_spec
from gramdsl.conformance import outcomes
from support import create_plugin

extras = PrimitiveSet("extras")


@extras.primitive
def doubled(arena: Arena, items: List) -> List:
    start = arena.top
    for item in items:
        push_integer(arena, 2 * item)
    return List(arena, finish_integers(arena, start))


@extras.primitive
def total(members: IntSet) -> int:
    result = 0
    for member in members:
        result += member
    return result


@extras.primitive
def total_length(members: Set) -> int:
    result = 0
    for member in members:
        result += len(member)
    return result


def check_hypotheses(primitive_sets, text):
    registry = api.Registry({"mine": create_plugin(primitives=primitive_sets)})
    return check_spec(api.Source("test.gram", text), registry).definitions["H"]


def make_set_with_custom_type(set_name, type_name):
    custom_type = type(type_name, (api.Boxed,), {})
    primitive_set = PrimitiveSet(set_name)

    @primitive_set.primitive(name=f"{set_name}_identity")
    def identity(value: custom_type) -> custom_type:
        return value

    return primitive_set


def test_compiled_primitives_iterate_over_and_build_standard_types():
    assert outcomes(extras["doubled"], "3 -1 2") == {tuple(List.read("6 -2 4")): 1}
    assert outcomes(extras["total"], "5 1 5") == {6: 1}


def test_compiled_primitive_iterates_over_a_set_of_strings():
    text = "use sets, extras  hypotheses H(x: Str) -> Int { Int -> total_length(alphabet) }"
    operators = check_hypotheses([extras], text).vocabulary.operators
    (units,) = outcomes(operators["alphabet"], alphabet="abc")

    assert outcomes(extras["total_length"], units, alphabet="abc") == {3: 1}


def test_plugin_primitive_composes_with_built_in_list_primitives():
    text = "use lists, extras  hypotheses H(x: List) -> List { List -> x | rest(doubled(List)) }"

    assert len(check_hypotheses([extras], text).templates) == 2


@pytest.mark.parametrize("use_statement", ["use lists, custom", "use custom, lists"])
def test_redefined_standard_type_is_one_error_at_the_plugins_primitive(use_statement):
    text = use_statement + " hypotheses H(x: List) -> List { List -> x | rest(custom_identity(List)) }"

    with pytest.raises(InputError) as raised:
        check_hypotheses([make_set_with_custom_type("custom", "List")], text)

    (error,) = raised.value.errors
    assert "`List` that is not the standard type" in error.message
    assert error.span.text.startswith("def identity")


def test_custom_type_may_have_a_standard_name_that_the_spec_does_not_import():
    text = "use custom  hypotheses H(x: List) -> List { List -> x | custom_identity(List) }"

    hypotheses = check_hypotheses([make_set_with_custom_type("custom", "List")], text)

    assert hypotheses.signature.result.storage is not List


def test_two_custom_types_with_one_name_are_an_error_naming_both_sets():
    primitive_sets = [make_set_with_custom_type(name, "Bag") for name in ("one", "two")]
    text = "use one, two  hypotheses H(x: Bag) -> Bag { Bag -> x }"

    with pytest.raises(InputError, match=r"the type `Bag` is defined by both `one` .* and `two`"):
        check_hypotheses(primitive_sets, text)
