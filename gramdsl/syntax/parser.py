"""This module parses specs, programs and option values into syntax trees."""

import re
from pathlib import Path
from typing import Any, override

import lark
from lark.visitors import Transformer_NonRecursive

from gramdsl.errors import ErrorCollector, InputError, Source, Span, suggest_name
from gramdsl.syntax import tree
from gramdsl.syntax.notation import Notation, parse_number
from gramdsl.syntax.quoting import unquote

MAX_NESTING_DEPTH = 200
MAX_SYNTAX_ERRORS = 20
KEYWORDS = "use", "import", "hypotheses", "data", "model", "compare"

_STATEMENT_START_PATTERN = re.compile(rf"^(?:{'|'.join(KEYWORDS)})\b", re.MULTILINE)
_COMMENT_HINT = "a title or a comment starts with `#`"
_TERMINAL_DESCRIPTIONS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "TEXT": 'a "string"',
    "SYMBOL": "a 'symbol'",
    "_THEN": "`then`",
    "OTHER": "more of the block",
}


def parse_spec(source: Source) -> list[tree.Statement]:
    """Parse the statements of a spec.

    After a syntax error, parsing resumes at the next statement, so that one call reports several errors.
    """
    collector, start = ErrorCollector(), 0
    while len(collector.errors) < MAX_SYNTAX_ERRORS:
        with collector:
            statements: list[tree.Statement] = _parse_rule(source, "spec", start)
            break
        error_span = collector.errors[-1].span
        if error_span is None:
            break
        next_statement = _STATEMENT_START_PATTERN.search(source.text, max(error_span.start, start + 1))
        if next_statement is None:
            break
        start = next_statement.start()
    collector.raise_if_any()
    return statements


def parse_program(source: Source) -> list[tree.FactorDefinition]:
    """Parse a program of the form `F0(x) = ...; F1(x) = ...`."""
    try:
        return list(_parse_rule(source, "program"))
    except InputError as error:
        error.hint = error.hint or "a program has the form `F0(x) = ...; F1(x) = ...`"
        raise


def parse_value(source: Source) -> tree.Value:
    """Parse one option value, such as `lines(split: comma)`."""
    value: tree.Value = _parse_rule(source, "value")
    return value


def _parse_rule(source: Source, rule: str, start: int = 0) -> Any:
    """Parse `source` from the index `start` to its end as the grammar's `rule`."""
    lark_tree = _GRAM_NOTATION.parse(Span(source, start, len(source.text)), rule)
    try:
        return _TreeBuilder(source).transform(lark_tree)
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None


def _suggest_syntax_fix(span: Span, accepted: set[str]) -> str | None:
    """Return a hint for a common mistake, from the bad token at `span` and the `accepted` terminals."""
    line_start = span.source.text.rfind("\n", 0, span.start) + 1
    first_word = re.match(r"\w+", span.source.text[line_start:])
    is_in_block_header = accepted <= {"LBRACE", "NAME"}
    if span.text and span.text in "“”‘’„":
        return "use straight quotes"
    if span.text and span.text in "\"'" and accepted & {"TEXT", "SYMBOL"}:
        return 'close the quotes on the same line; only a "string" can be empty or name a file'
    if span.text == "=" and accepted >= {"COLON", "RPAR"}:
        return "an option has the form `name: value`"
    if span.text == ";" and "COMMA" in accepted:
        return "options are separated by commas"
    if span.text == "(" and accepted == {"NAME"}:
        return "a preparation step follows `then`"
    if accepted == {"COLON", "_ARROW"}:
        return "just before this, join a rule's parts, as in append(NP, VP), or close a `{`"
    if is_in_block_header and first_word and first_word[0] not in KEYWORDS:
        return f"{suggest_name(first_word[0], KEYWORDS)} ({_COMMENT_HINT})"
    if is_in_block_header and span.text in KEYWORDS:
        return f"the previous line is not a complete statement ({_COMMENT_HINT})"
    return None


_GRAM_NOTATION = Notation(
    Path(__file__).with_name("gram.lark"),
    _TERMINAL_DESCRIPTIONS,
    _suggest_syntax_fix,
    ("spec", "program", "value"),
)


@lark.v_args(meta=True)
class _TreeBuilder(Transformer_NonRecursive[lark.Token, Any]):
    """This transformer converts a Lark tree to a syntax tree.

    Lark calls each public method for the rule of the same name in gram.lark.
    """

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source

    def _make_span(self, token_or_meta: Any) -> Span:
        return Span(self.source, token_or_meta.start_pos, token_or_meta.end_pos)

    def _compute_depth(self, meta: Any, children: list[Any]) -> int:
        """Return the nesting depth of a node with these `children`, or raise if it exceeds the limit."""
        values = (child.value if isinstance(child, tree.KeywordArgument) else child for child in children)
        depth = 1 + max((getattr(value, "depth", 0) for value in values), default=0)
        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"this is nested more than {MAX_NESTING_DEPTH} deep", self._make_span(meta))
        return depth

    @override
    def __default__(self, data: str, children: list[Any], meta: Any) -> tuple[Any, ...]:
        """Convert a rule that has no method to the tuple of its children, without absent optional ones."""
        return tuple(child for child in children if child is not None)

    def name(self, meta: Any, children: list[Any]) -> tree.Name:
        return tree.Name(self._make_span(meta), str(children[0]))

    def number(self, meta: Any, children: list[Any]) -> tree.NumberLiteral:
        span = self._make_span(meta)
        return tree.NumberLiteral(span, parse_number(span))

    def symbol(self, meta: Any, children: list[Any]) -> tree.SymbolLiteral:
        span = self._make_span(meta)
        return tree.SymbolLiteral(span, unquote(span))

    def text(self, meta: Any, children: list[Any]) -> tree.TextLiteral:
        parts = tuple(unquote(self._make_span(token)) for token in children)
        return tree.TextLiteral(self._make_span(meta), parts)

    def range(self, meta: Any, children: list[Any]) -> tree.RangeLiteral:
        return tree.RangeLiteral(self._make_span(meta), *children)

    def keyword(self, meta: Any, children: list[Any]) -> tree.KeywordArgument:
        return tree.KeywordArgument(*children)

    def call(self, meta: Any, children: list[Any]) -> tree.CallExpression:
        name, *arguments = children
        positional = tuple(node for node in arguments if not isinstance(node, tree.KeywordArgument))
        keywords = tuple(node for node in arguments if isinstance(node, tree.KeywordArgument))
        depth = self._compute_depth(meta, arguments)
        return tree.CallExpression(self._make_span(meta), name, positional, keywords, depth)

    def field(self, meta: Any, children: list[Any]) -> tree.FieldAccess:
        record, column, label = children
        column_name = column.text if isinstance(column, tree.Name) else column.parts[0]
        depth = self._compute_depth(meta, children)
        return tree.FieldAccess(self._make_span(meta), record, column_name, label, depth)

    def items(self, meta: Any, children: list[Any]) -> tree.ListLiteral:
        return tree.ListLiteral(self._make_span(meta), tuple(children), self._compute_depth(meta, children))

    def alternative(self, meta: Any, children: list[Any]) -> tree.Alternative:
        return tree.Alternative(*children)

    def production(self, meta: Any, children: list[Any]) -> tree.ProductionClause:
        name, type_name, *alternatives = children
        return tree.ProductionClause(name, type_name, tuple(alternatives))

    def use(self, meta: Any, children: list[Any]) -> tree.UseStatement:
        return tree.UseStatement(tuple(children))

    def import_(self, meta: Any, children: list[Any]) -> tree.ImportStatement:
        return tree.ImportStatement(*children)

    def hypotheses(self, meta: Any, children: list[Any]) -> tree.HypothesesBlock:
        name, parameters, start, *productions = children
        return tree.HypothesesBlock(self._make_span(meta), name, parameters, start, tuple(productions))

    def data(self, meta: Any, children: list[Any]) -> tree.DataStatement:
        return tree.DataStatement(*children)

    def compare(self, meta: Any, children: list[Any]) -> tree.CompareStatement:
        *models, datasets = children
        return tree.CompareStatement(tuple(models), datasets or ())

    def model(self, meta: Any, children: list[Any]) -> tree.ModelStatement:
        name, family, datasets = children
        return tree.ModelStatement(name, family, datasets or ())

    def body(self, meta: Any, children: list[Any]) -> Span:
        return Span(self.source, meta.start_pos + 1, meta.end_pos - 1)  # without the braces

    def block(self, meta: Any, children: list[Any]) -> tree.PluginBlock:
        return tree.PluginBlock(*children)

    def factor(self, meta: Any, children: list[Any]) -> tree.FactorDefinition:
        name, *parameters, body = children
        return tree.FactorDefinition(name, tuple(filter(None, parameters)), body)
