import itertools

import gramdsl_bags
import pytest
from gramdsl_bags import bags

from gramdsl.conformance import check_plugin, outcomes


def test_it_conforms():
    check_plugin(gramdsl_bags)


def test_a_bag_forgets_the_order():
    assert outcomes(bags["bag"], "caba") == outcomes(bags["bag"], "aabc") == {(0, 0, 1, 2): 1}
    assert outcomes(bags["pool"], (0, 2), (1, 2)) == {(0, 1, 2, 2): 1}


@pytest.mark.parametrize("string", ["", "a", "aa", "abc", "aabbc"])
def test_every_order_is_equally_likely(string):
    (symbols,) = outcomes(bags["bag"], string)
    orders = set(map("".join, itertools.permutations(string)))
    assert outcomes(bags["scramble"], symbols) == dict.fromkeys(orders, 1 / len(orders))
