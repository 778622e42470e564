"""This module checks a `data` statement."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gramdsl.compiler.binding import AlreadyReportedError, Binder
from gramdsl.compiler.sampled_data import Sample
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.files import AutoReader
from gramdsl.data.plain import Lines
from gramdsl.data.source import DataSource
from gramdsl.errors import ErrorCollector, InputError, Source, suggest_name
from gramdsl.syntax import tree

type DataSourcesByName = Mapping[str, DataSource | None]  # None for a statement that has errors


def check_data(
    statement: tree.DataStatement, binder: Binder, previous_sources: DataSourcesByName
) -> DataSource:
    """Return the data source that `statement` describes, without reading it.

    The statement may derive its data from one of `previous_sources`.
    """
    collector, steps = ErrorCollector(), []
    with collector:
        alphabet = _check_alphabet(statement.alphabet) if statement.alphabet else None
    for step in statement.steps:
        with collector:
            steps.append(binder.bind(step, Step))
    with collector:
        source = _check_source(statement.source, binder, previous_sources)
    collector.raise_if_any()
    if alphabet is None and not steps:  # a step may change the symbols, so it discards an inherited alphabet
        alphabet = source.alphabet
    return replace(source, steps=(*source.steps, *steps), alphabet=alphabet)


def resolve_file_path(literal: tree.TextLiteral) -> Path:
    """Return the path that `literal` names, relative to the directory of the spec that contains it."""
    file_name = literal.parts[0]
    if "\0" in file_name:
        raise InputError("a file name cannot contain a null character", literal.span)
    return Path(literal.span.source.name).parent / file_name


def _check_source(node: tree.Value, binder: Binder, previous_sources: DataSourcesByName) -> DataSource:
    """Return the data source for a file, a list of sequences, a name, `sample(...)` or a reader's call."""
    match node:
        case tree.TextLiteral():
            reader = AutoReader(tuple(binder.registry.get_items(Reader)))
            return DataSource(reader, (resolve_file_path(node),), span=node.span)
        case tree.ListLiteral():
            text = "\n".join(literal.parts[0] or "ε" for literal in _check_text_list(node, "sequences"))
            return DataSource(Lines(), Source(f"the data at {node.span}", text), span=node.span)
        case tree.Name(span, name) if previous_sources:
            if name not in previous_sources:
                hint = suggest_name(name, previous_sources)
                raise InputError(f"no `data` above this is named `{name}`", span, hint)
            source = previous_sources[name]
            if source is None:
                raise AlreadyReportedError
            return source
        case tree.CallExpression(name=tree.Name(text="sample"), arguments=(tree.Name(), *_)):
            return DataSource(Lines(), binder.bind(node, Sample), span=node.span)
        case tree.CallExpression(arguments=(tree.TextLiteral() | tree.ListLiteral() as files, *options)):
            named_reader = binder.bind(replace(node, arguments=tuple(options)), Reader)
            literals = [files] if isinstance(files, tree.TextLiteral) else _check_text_list(files, "files")
            return DataSource(named_reader, tuple(map(resolve_file_path, literals)), span=files.span)
    hint = 'write "file.txt", ["ab", "aabb"], lines("file.txt", split: comma) or sample(Grammar, 100)'
    raise InputError("expected a file, a list of sequences or a reader", node.span, hint)


def _check_alphabet(node: tree.Value) -> tuple[str, ...]:
    """Return the symbols of an `over [...]` clause, which must be distinct and not empty."""
    alphabet = tuple(literal.parts[0] for literal in _check_text_list(node, "symbols"))
    if "" in alphabet or len(set(alphabet)) < len(alphabet):
        raise InputError("the alphabet has an empty or duplicate symbol", node.span, "remove it")
    return alphabet


def _check_text_list(node: tree.Value, item_noun: str) -> list[tree.TextLiteral]:
    """Return the items of `node`, which must be a non-empty list of text literals."""
    items = node.items if isinstance(node, tree.ListLiteral) else ()
    literals = [item for item in items if isinstance(item, tree.TextLiteral)]
    if not literals or len(literals) < len(items):
        raise InputError(f"expected a list of {item_noun}", node.span, 'write ["a", "b"]')
    return literals
