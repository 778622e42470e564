"""This module expands a sweep: `each(A, B)` in a model's options, which defines a model for each choice."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gramdsl.compiler.ranges import check_range
from gramdsl.errors import InputError
from gramdsl.syntax import tree

MAX_SWEEP_MODELS = 200


class _SweepVariant(NamedTuple):
    """A variant is a node with every `each` replaced by one of its choices."""

    labels: tuple[str, ...]  # the text of each choice
    node: tree.Value


def expand_sweep(model_name: str, family: tree.Value) -> dict[str, tree.Value]:
    """Return every variant of the node `family`, by a name that appends its choices to `model_name`."""
    variants = _list_variants(family)
    if len(variants) > MAX_SWEEP_MODELS:
        raise InputError(f"a sweep makes at most {MAX_SWEEP_MODELS} models", family.span)
    if not variants[0].labels:
        return {model_name: family}
    nodes_by_name = {_make_variant_name(model_name, variant.labels): variant.node for variant in variants}
    if len(nodes_by_name) < len(variants):
        raise InputError("this sweep has a duplicate choice", family.span, "remove one")
    return nodes_by_name


def _make_variant_name(model_name: str, labels: tuple[str, ...]) -> str:
    return re.sub(r"[^\w.]+", "_", "_".join([model_name, *labels])).rstrip("_") or model_name


def _list_variants(node: tree.Value) -> list[_SweepVariant]:
    """Return the variants of `node`, stopping as soon as their count exceeds `MAX_SWEEP_MODELS`."""
    return list(itertools.islice(_iterate_variants(node), MAX_SWEEP_MODELS + 1))


def _iterate_variants(node: tree.Value) -> Iterator[_SweepVariant]:
    """Yield one variant of `node` for each combination of the choices in its nested `each` calls."""
    if not isinstance(node, tree.CallExpression):
        yield _SweepVariant((), node)
    elif node.name.text == "each":
        if node.keywords or not node.arguments:
            raise InputError("`each` takes a list of choices", node.span, "write each(1, 2, 3)")
        for argument in node.arguments:
            yield from _iterate_choices(argument)
    else:
        children = [*node.arguments, *(keyword.value for keyword in node.keywords)]
        for combination in itertools.product(*map(_list_variants, children)):
            labels = tuple(label for variant in combination for label in variant.labels)
            yield _SweepVariant(labels, _replace_children(node, [variant.node for variant in combination]))


def _iterate_choices(argument: tree.Value) -> Iterator[_SweepVariant]:
    """Yield the choices that one `argument` of `each` denotes: itself, or each number of a range."""
    if not isinstance(argument, tree.RangeLiteral):
        yield _SweepVariant((argument.span.text,), argument)
        return
    value, last, step = check_range(argument)
    while value <= last:
        yield _SweepVariant((f"{float(value):g}",), tree.NumberLiteral(argument.span, value))
        value += step


def _replace_children(call: tree.CallExpression, children: list[tree.Value]) -> tree.CallExpression:
    """Return `call` with `children` as its positional arguments and then its keyword values."""
    positional_count = len(call.arguments)
    keywords = tuple(
        replace(keyword, value=value)
        for keyword, value in zip(call.keywords, children[positional_count:], strict=True)
    )
    return replace(call, arguments=tuple(children[:positional_count]), keywords=keywords)
