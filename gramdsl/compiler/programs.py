"""This module checks and prints complete programs, of the form `F0(x) = ...; F1(x) = ...`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gramdsl.compiler.expressions import Constant, Expression, iterate_subexpressions
from gramdsl.compiler.hypotheses import Hypotheses
from gramdsl.compiler.printing import convert_to_tree, format_expression, format_indented_expression
from gramdsl.compiler.scope import Scope
from gramdsl.errors import ErrorCollector, Source, Span, suggest_name
from gramdsl.extension.figures import Tree
from gramdsl.runtime.signature import Signature
from gramdsl.syntax.parser import parse_program
from gramdsl.syntax.quoting import escape_unprintable, quote


@dataclass(frozen=True)
class CheckedProgram:
    """A checked program has one expression for each factor. Its output is that of the last factor."""

    signature: Signature
    bodies: tuple[Expression, ...]

    @classmethod
    def from_source(cls, source: Source, hypotheses: Hypotheses) -> CheckedProgram:
        """Parse and type-check a program over the primitives of `hypotheses`, which need not derive it."""
        definitions, signature = parse_program(source), hypotheses.signature
        scope = Scope(hypotheses.vocabulary.operators, signature, callable_factor_count=len(definitions))
        collector, bodies = ErrorCollector(), []
        for index, definition in enumerate(definitions):
            expected_head = _format_head(index, signature)
            parameter_list = ", ".join(name.text for name in definition.parameters)
            if f"{definition.name.text}({parameter_list}) = " != expected_head:
                message = "this factor has the wrong name or parameters"
                collector.add(message, definition.name.span, f"write `{expected_head}...`")
            with collector:
                bodies.append(scope.check_expression(definition.body, signature.result))
        collector.raise_if_any()
        return cls(signature, tuple(bodies))

    @property
    def text(self) -> str:
        """Return the program on one line."""
        return "; ".join(head + format_expression(body) for head, body in self._iterate_factors())

    @property
    def indented_text(self) -> str:
        """Return the program with each factor on a new line, and long expressions wrapped."""
        return "\n".join(
            head + format_indented_expression(body, len(head)) for head, body in self._iterate_factors()
        )

    @property
    def trees(self) -> list[tuple[str, Tree]]:
        """Return a caption and a tree for each factor."""
        return [(head, convert_to_tree(body)) for head, body in self._iterate_factors()]

    def _iterate_factors(self) -> Iterator[tuple[str, Expression]]:
        """Yield each factor's head, such as `F0(x) = `, with its body."""
        for index, body in enumerate(self.bodies):
            yield _format_head(index, self.signature), body


def find_new_symbols(
    expressions: Iterable[Expression], alphabet: Iterable[str], reject_new: bool
) -> list[str]:
    """Return the sorted symbols that occur in `expressions` but not in `alphabet`.

    With `reject_new`, any such symbol is an error. A concatenation of symbols of the alphabet is always an
    error, because the user meant to quote them separately.
    """
    valid_symbols, new_symbol_set, collector = set(alphabet), set(), ErrorCollector()
    for symbol, span in _iterate_symbols(expressions):
        if symbol in valid_symbols:
            continue
        new_symbol_set.add(symbol)
        message = f"{quote(symbol)} is not in the alphabet"
        pieces = symbol.split() if " " in symbol.strip() else list(symbol)
        if valid_symbols.issuperset(pieces):
            collector.add(message, span, f"quote each symbol separately: {' '.join(map(quote, pieces))}")
        elif reject_new:
            suggestion = suggest_name(symbol, map(escape_unprintable, valid_symbols))
            collector.add(message, span, f"{suggestion} (`data ... over [...]` declares more)")
    collector.raise_if_any()
    return sorted(new_symbol_set)


def _iterate_symbols(expressions: Iterable[Expression]) -> Iterator[tuple[str, Span | None]]:
    """Yield each symbol in the constants of `expressions`, with the span of its constant."""
    for expression in expressions:
        for node in iterate_subexpressions(expression):
            if isinstance(node, Constant) and isinstance(node.value, tuple):
                for symbol in node.value:
                    yield symbol, node.span


def _format_head(factor_index: int, signature: Signature) -> str:
    return f"F{factor_index}({', '.join(name for name, _ in signature.parameters)}) = "
