"""This reference interpreter follows every path of a program depth first. It shares no code with gramdsl.

A program is a list of factors, and an expression is a tuple `(name, *arguments)`.
"""

import math
import random
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

DETERMINISTIC_PRIMITIVES = {
    "head": lambda string: string[:1],
    "tail": lambda string: string[1:],
    "pair": lambda string, symbol: string + symbol,
    "append": lambda left, right: left + right,
    "insert": lambda outer, inner: outer[: len(outer) // 2] + inner + outer[len(outer) // 2 :],
    "equal": lambda left, right: left == right,
    "empty": lambda string: string == "",
    "not": lambda condition: not condition,
    "single": lambda string: frozenset({string}),
    "union": frozenset.union,
    "minus": frozenset.difference,
    "remove": lambda members, string: members - {string},
}


class PathState(NamedTuple):
    """This is the state of one execution path."""

    probability: float
    call_count: int
    memo: dict


def compute_output_distribution(factors, alphabet, limits):
    """Return each output's probability, over the paths within the limits on probability, calls and size."""
    min_probability = math.exp(limits.log_probability)

    def evaluate_all(expressions, x, state):
        """Yield every possible tuple of values of `expressions`, with the state after evaluating them."""
        if not expressions:
            yield (), state
            return
        for first_value, next_state in evaluate(expressions[0], x, state):
            for other_values, final_state in evaluate_all(expressions[1:], x, next_state):
                yield (first_value, *other_values), final_state

    def evaluate(expression, x, state):
        """Yield every possible value of `expression` with the parameter `x`, and the resulting state."""
        name, *arguments = expression
        if name in ("if", "and", "or"):
            condition, *operands = arguments
            branches = {"if": operands, "and": [*operands, (False,)], "or": [(True,), *operands]}
            if_true, if_false = branches[name]
            for is_true, next_state in evaluate(condition, x, state):
                yield from evaluate(if_true if is_true else if_false, x, next_state)
        elif not arguments:
            yield evaluate_leaf(name, x), state
        else:
            for values, next_state in evaluate_all(arguments, x, state):
                yield from apply_operator(name, values, next_state)

    def evaluate_leaf(name, x):
        if isinstance(name, bool):
            return name
        if name == "x":
            return x
        if name == "alphabet":
            return frozenset(alphabet)
        return name[1:-1] if name[0] in "'\"" else float(Fraction(name))

    def apply_operator(name, values, state):
        """Yield every possible result of the primitive or factor `name`, with the resulting state."""
        if name in DETERMINISTIC_PRIMITIVES:
            result = DETERMINISTIC_PRIMITIVES[name](*values)
            is_too_large = name == "union" and len(result) > limits.set_size
            is_too_long = isinstance(result, str) and len(result) > limits.length
            if not is_too_large and not is_too_long:
                yield result, state
        elif name in ("flip", "sample"):
            (argument,) = values
            if name == "flip":
                outcomes = {True: argument, False: 1 - argument}
            else:
                outcomes = {member: 1 / len(argument) for member in argument}
            for outcome, probability in outcomes.items():
                if state.probability * probability > min_probability:
                    yield outcome, state._replace(probability=state.probability * probability)
        elif state.call_count < limits.calls:
            yield from call_factor(name, values, state._replace(call_count=state.call_count + 1))

    def call_factor(name, values, state):
        """Yield the results of a call such as `F0` or `Fm0`. The first memoised result takes precedence."""
        key = name, values
        if key in state.memo:
            yield state.memo[key], state
            return
        for result, next_state in evaluate(factors[int(name.lstrip("Fm"))], values[0], state):
            memo = {key: result} | next_state.memo if name.startswith("Fm") else next_state.memo
            yield result, next_state._replace(memo=memo)

    probabilities = Counter()
    for string, final_state in evaluate(factors[-1], "", PathState(1.0, 0, {})):
        probabilities[string] += final_state.probability
    return dict(probabilities)


def compute_noisy_log_probability(strings, observed, symbol_count, rate=Fraction(1, 100)):
    """Return the log probability of `observed` under tail noise, in exact fractions to avoid underflow."""
    total = sum(
        Fraction(probability)
        * rate ** (len(string) - prefix_length)
        * (1 - rate if prefix_length else 1)
        * (rate / symbol_count) ** (len(observed) - prefix_length)
        * (1 - rate)
        for string, probability in strings.items()
        for prefix_length in range(min(len(string), len(observed)) + 1)
        if string[:prefix_length] == observed[:prefix_length]
    )
    return math.log(total.numerator) - math.log(total.denominator) if total else -math.inf


def generate_random_program(seed, alphabet, extras=("remove",)):
    """Return a random program in which every primitive, recursion and memoisation are all probable.

    The types are S for a string, C for a symbol, T for a set, B for a Boolean and P for a probability.
    """
    generator = random.Random(seed)
    factor_count = generator.randint(1, 3)
    calls = [(f"{prefix}{index}", "S") for prefix in ("F", "Fm") for index in range(factor_count)]
    leaves = {
        "S": ["x", "x", '""'],
        "C": [f"'{symbol}'" for symbol in alphabet],
        "T": ["alphabet"],
        "P": ["1/2", "1/3", "5/24", "3/8"],
    }
    rules = {
        "S": [
            ("head", "S"),
            ("tail", "S"),
            *[("pair", "SC"), ("append", "SS"), ("if", "BSS")] * 3,
            ("insert", "SS"),
        ],
        "T": [
            ("single", "S"),
            ("union", "TT"),
            ("minus", "TT"),
            ("if", "BTT"),
            *((name, "TS") for name in extras),
        ],
        "B": [
            *[("flip", "P")] * 8,
            ("equal", "SS"),
            ("empty", "S"),
            ("and", "BB"),
            ("or", "BB"),
            ("not", "B"),
        ],
        "P": [("if", "BPP")],
    }
    rules["S"] += [("sample", "T")] * 3 + generator.choices(calls, k=4)

    def generate_expression(value_type, depth):
        leaf_probability = {"C": 1, "P": 0.9, "B": 0}.get(value_type, 0.15 * depth)
        if value_type in leaves and generator.random() < leaf_probability:
            return (generator.choice(leaves[value_type]),)
        name, argument_types = generator.choice(rules[value_type])
        return name, *(generate_expression(argument_type, depth + 1) for argument_type in argument_types)

    return [generate_expression("S", 0) for _ in range(factor_count)]


def format_program(factors):
    """Return the text of the program `factors`, as gramdsl prints it."""

    def format_expression(expression):
        name, *arguments = expression
        return f"{name}({', '.join(map(format_expression, arguments))})" if arguments else name

    return "; ".join(f"F{index}(x) = {format_expression(body)}" for index, body in enumerate(factors))
