"""This module checks a complete .gram file, together with the files that it imports."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path

from gramdsl.compiler.binding import AlreadyReportedError, Binder
from gramdsl.compiler.data import check_data, resolve_file_path
from gramdsl.compiler.hypotheses import check_hypotheses
from gramdsl.compiler.sweeps import expand_sweep
from gramdsl.compiler.vocabulary import Vocabulary
from gramdsl.data.contracts import Reader
from gramdsl.data.files import AutoReader
from gramdsl.data.source import DataSource
from gramdsl.errors import ErrorCollector, InputError, Source, Span, format_list, suggest_name
from gramdsl.extension.contracts import BlockType
from gramdsl.extension.models import Family
from gramdsl.extension.registry import Registry, UnregisteredNameError
from gramdsl.syntax import tree
from gramdsl.syntax.notation import MAX_SOURCE_CHARACTERS
from gramdsl.syntax.parser import KEYWORDS, parse_spec

MAX_IMPORTED_FILES = 100


@dataclass
class CheckedSpec:
    """A checked spec holds the definitions, data sources and models of a .gram file. No data is read yet."""

    sources: list[Source] = field(default_factory=list)  # the file itself, then its imports
    definitions: dict[str, object | None] = field(default_factory=dict)  # None for a block with errors
    # The first data source that has a model, or else the last one.
    data: DataSource = field(default_factory=lambda: DataSource(AutoReader()))
    models: dict[str, Family] = field(default_factory=dict)
    datasets: dict[str, DataSource] = field(default_factory=dict)  # every `data` statement, by name
    dataset_names_by_model: dict[str, tuple[str, ...]] = field(default_factory=dict)
    compared_models: set[str] = field(default_factory=set)  # those that are scored on held-out data
    plugin_files: list[Path] = field(default_factory=list)  # those that the command line named

    def select_family(self, family_name: str | None) -> CheckedSpec:
        """Return this spec with only the models of `family_name`, or with all of them if it is None."""
        valid_names = {family.name for family in self.models.values()}
        if family_name and family_name not in valid_names:
            message = f"`{Path(self.sources[0].name).stem}` has no family `{family_name}`"
            raise InputError(message, hint=suggest_name(str(family_name), valid_names))
        models = {name: family for name, family in self.models.items() if family_name in (None, family.name)}
        return replace(self, models=models)

    def split_by_dataset(self) -> dict[str, CheckedSpec]:
        """Return, for each data set that has models, this spec restricted to that data and those models.

        If there is no such data set, return the entire spec under the empty name.
        """
        specs = {}
        for dataset_name, source in self.datasets.items():
            models = {
                name: family
                for name, family in self.models.items()
                if dataset_name in self.dataset_names_by_model[name]
            }
            if models:
                specs[dataset_name] = replace(self, data=source, models=models)
        return specs or {"": self}


def get_shipped_spec_path(name: str) -> Path:
    """Return the path of the shipped spec called `name`, whether or not it exists."""
    return Path(str(resources.files("gramdsl.grammars")), f"{name}.gram")


def find_shipped_specs() -> dict[str, Path]:
    """Return the paths of the specs that ship with gramdsl, by name."""
    return {path.stem: path for path in get_shipped_spec_path("").parent.glob("*.gram")}


def read_spec(path: Path, registry: Registry) -> CheckedSpec:
    """Read and check the spec at `path`, which may also be the bare name of a shipped spec."""
    if not path.exists():
        path = find_shipped_specs().get(str(path), path)
    return check_spec(Source.read(path, max_characters=MAX_SOURCE_CHARACTERS), registry)


def check_spec(source: Source, registry: Registry, stored_texts: Sequence[str] = ()) -> CheckedSpec:
    """Check a spec and its imports, and report all their errors together.

    `stored_texts` are the texts of `CheckedSpec.sources` that a run stored. Shipped imports are then taken
    from them, so that the run does not depend on the shipped specs of the present release.
    """
    checker = _SpecChecker(registry, stored_texts)
    statements = checker.check_definitions(source, (Path(source.name).resolve(),))
    checker.check_datasets(_select_statements(statements, tree.DataStatement))
    checker.check_models(
        _select_statements(statements, tree.ModelStatement),
        _select_statements(statements, tree.CompareStatement),
    )
    checker.check_comparability()
    checker.collector.raise_if_any()
    checker.assign_family_readers()
    spec = checker.spec
    spec.data = next(iter(spec.split_by_dataset().values())).data
    return spec


def _select_statements[T](statements: list[tree.Statement], statement_type: type[T]) -> list[T]:
    return [statement for statement in statements if isinstance(statement, statement_type)]


class _SpecChecker:
    """A spec checker builds a `CheckedSpec` statement by statement, and collects the errors."""

    def __init__(self, registry: Registry, stored_texts: Sequence[str]) -> None:
        self.registry = registry
        self.stored_texts = stored_texts
        self.collector = ErrorCollector()
        default_source = DataSource(AutoReader(tuple(registry.get_items(Reader))))
        self.spec = CheckedSpec(data=default_source, plugin_files=registry.files)
        self.binder = Binder(registry, self.spec.definitions)
        self.declaration_spans: dict[str, Span] = {}
        self.datasets: dict[str, DataSource | None] = {}  # None for a statement with errors
        self.imported_paths: set[Path] = set()

    def check_definitions(self, source: Source, import_chain: tuple[Path, ...]) -> list[tree.Statement]:
        """Check the imports and blocks of `source`, which are all that it exports. Return its statements.

        `import_chain` holds the path of `source` and of the files that are currently importing it.
        """
        self.spec.sources.append(source)
        suffix = Path(source.name).suffix.casefold()
        if suffix not in ("", ".gram"):  # listing the block types imports all of them
            for block_type in self.registry.get_items(BlockType):
                if suffix in block_type.suffixes:
                    self._check_foreign_file(source, block_type)
                    return []
        statements, vocabulary = parse_spec(source), Vocabulary(self.registry)
        for use_statement in _select_statements(statements, tree.UseStatement):
            for set_name in use_statement.names:
                with self.collector:
                    vocabulary.add_primitive_set(set_name)
        for statement in statements:
            with self.collector:
                if isinstance(statement, tree.ImportStatement):
                    self._check_import(statement.target, import_chain)
                elif isinstance(statement, tree.HypothesesBlock | tree.PluginBlock):
                    self._declare_name(statement.name)
                    self.spec.definitions[statement.name.text] = None  # remains if the check raises
                    self.spec.definitions[statement.name.text] = self._check_block(statement, vocabulary)
        return statements

    def _check_foreign_file(self, source: Source, block_type: BlockType) -> None:
        """Check a file in another notation as one block, and name that block after the file."""
        name = re.sub(r"^(?=\d)|\W", "_", Path(source.name).stem)
        self._declare_name(tree.Name(Span(source, 0, 0), name))
        self.spec.definitions[name] = None  # remains if the check raises
        self.spec.definitions[name] = block_type.check(name, Span(source, 0, len(source.text)))

    def _check_block(
        self, block: tree.HypothesesBlock | tree.PluginBlock, vocabulary: Vocabulary
    ) -> object | None:
        """Return the value that `block` defines, or None if a reported type conflict prevents the check."""
        if isinstance(block, tree.HypothesesBlock):
            return None if vocabulary.has_type_conflict else check_hypotheses(block, vocabulary)
        keyword = block.keyword
        block_keywords = self.registry.get_names(BlockType)
        if keyword.text not in block_keywords:
            hint = suggest_name(keyword.text, [*KEYWORDS, *block_keywords])
            raise UnregisteredNameError(f"unknown kind of block `{keyword.text}`", keyword.span, hint)
        return self.registry.find(BlockType, keyword.text, keyword.span).check(block.name.text, block.body)

    def _check_import(self, target: tree.TextLiteral | tree.Name, import_chain: tuple[Path, ...]) -> None:
        """Add the definitions of the file or shipped spec `target`, unless it is already imported."""
        if isinstance(target, tree.TextLiteral):
            path = resolve_file_path(target)
        else:
            path = get_shipped_spec_path(target.text)
        resolved_path = path.resolve()
        if resolved_path in import_chain:
            hint = "move their common definitions to a third file"
            raise InputError("these files import each other", target.span, hint)
        if len(self.imported_paths) == MAX_IMPORTED_FILES:
            raise InputError(f"a spec imports at most {MAX_IMPORTED_FILES} files", target.span)
        if resolved_path not in self.imported_paths:
            self.imported_paths.add(resolved_path)
            self.check_definitions(self._read_import(target, path), (*import_chain, resolved_path))

    def _read_import(self, target: tree.TextLiteral | tree.Name, path: Path) -> Source:
        """Read the import at `path`. A shipped spec comes from `stored_texts`, if they include it."""
        if isinstance(target, tree.Name):
            source_index = len(self.spec.sources)
            if source_index < len(self.stored_texts):
                return Source(str(path), self.stored_texts[source_index])
            if target.text not in find_shipped_specs():
                hint = suggest_name(target.text, find_shipped_specs())
                raise InputError(f"no shipped spec is named `{target.text}`", target.span, hint)
        return Source.read(path, target.span, MAX_SOURCE_CHARACTERS)

    def _declare_name(self, name: tree.Name) -> None:
        """Record the declaration of `name`, or raise `InputError` if it is already declared elsewhere."""
        first_span = self.declaration_spans.setdefault(name.text, name.span)
        if first_span is not name.span:
            raise InputError(f"`{name.text}` is already defined, at {first_span}", name.span, "rename one")

    def check_datasets(self, statements: list[tree.DataStatement]) -> None:
        """Check the `data` statements in order, and add their sources to the spec."""
        for statement in statements:
            name = statement.name.text
            with self.collector, contextlib.suppress(AlreadyReportedError):
                self._declare_name(statement.name)
                self.spec.data = self.spec.datasets[name] = check_data(statement, self.binder, self.datasets)
            self.datasets[name] = self.spec.datasets.get(name)

    def check_models(
        self, models: list[tree.ModelStatement], comparisons: list[tree.CompareStatement]
    ) -> None:
        """Check the `model` and `compare` statements, and add the models to the spec."""
        comparison_datasets = self._check_comparisons(comparisons, models)
        for statement in models:
            with self.collector, contextlib.suppress(AlreadyReportedError):
                self._check_model(statement, comparison_datasets.get(statement.name.text))

    def _check_comparisons(
        self, comparisons: list[tree.CompareStatement], models: list[tree.ModelStatement]
    ) -> dict[str, list[tree.Name]]:
        """Return, for each model that `comparisons` name, the data sets in their `on` clauses."""
        declared_datasets = {
            model.name.text: frozenset(name.text for name in model.datasets) for model in models
        }
        comparison_datasets: dict[str, list[tree.Name]] = {}
        for comparison in comparisons:
            self._check_dataset_names(comparison.datasets)
            distinct_selections = set()
            for name in comparison.models:
                if name.text not in declared_datasets:
                    hint = suggest_name(name.text, declared_datasets)
                    self.collector.add(f"unknown model `{name.text}`", name.span, hint)
                elif declared_datasets[name.text]:
                    distinct_selections.add(declared_datasets[name.text])
                comparison_datasets.setdefault(name.text, []).extend(comparison.datasets)
            if len(distinct_selections) > 1 and not comparison.datasets:
                message = "these models are on different data, so they cannot be compared"
                self.collector.add(message, comparison.models[0].span, "end the line with `on NAME`")
        return comparison_datasets

    def _check_dataset_names(self, names: tuple[tree.Name, ...]) -> None:
        for name in names:
            if name.text not in self.datasets:
                hint = suggest_name(name.text, self.datasets)
                self.collector.add(f"unknown data `{name.text}`", name.span, hint)

    def _check_model(
        self, statement: tree.ModelStatement, comparison_datasets: list[tree.Name] | None
    ) -> None:
        """Add the models of `statement`. `comparison_datasets` is None if no `compare` names it."""
        self._declare_name(statement.name)
        self._check_dataset_names(statement.datasets)
        dataset_names = tuple(name.text for name in (*statement.datasets, *(comparison_datasets or ())))
        if not dataset_names and len(self.datasets) > 1:
            hint = f"end the line with `on NAME`, one of: {format_list(self.datasets)}"
            self.collector.add("which data is this model for?", statement.name.span, hint)
        for name, family_node in expand_sweep(statement.name.text, statement.family).items():
            self._declare_name(replace(statement.name, text=name))
            self.spec.dataset_names_by_model[name] = dataset_names or tuple(self.datasets)
            self.spec.models[name] = self.binder.bind(family_node, Family)
            if comparison_datasets is not None:
                self.spec.compared_models.add(name)

    def check_comparability(self) -> None:
        """Report each model that is compared or shares its data, but whose family cannot be compared."""
        compared_names = set(self.spec.compared_models)
        for dataset_spec in self.spec.split_by_dataset().values():
            if len(dataset_spec.models) > 1:
                compared_names.update(dataset_spec.models)
        for name, family in self.spec.models.items():
            reason = family.why_incomparable() if name in compared_names else None
            if reason:
                message = f"`{name}` cannot be compared with the spec's other models: {reason}"
                self.collector.add(message, self.declaration_spans[name], "fit it in a separate spec")

    def assign_family_readers(self) -> None:
        """Give each data source that names no reader the one that its models' families require, if any."""
        for dataset_name, dataset_spec in self.spec.split_by_dataset().items():
            reader = self._find_required_reader(dataset_spec.models)
            source = dataset_spec.data
            if reader and (isinstance(source.reader, AutoReader) or isinstance(source.file, Source)):
                self.spec.data = replace(source, reader=reader)
                if dataset_name:
                    self.spec.datasets[dataset_name] = self.spec.data

    def _find_required_reader(self, models: dict[str, Family]) -> Reader | None:
        """Return the reader that all `models` require, or None if none does. A disagreement is an error."""
        readers = {name: family.reader() for name, family in models.items()}
        first_name = next((name for name, reader in readers.items() if reader), None)
        if first_name is None:
            return None
        for name, reader in readers.items():
            if reader != readers[first_name]:
                message = f"`{first_name}` and `{name}` take different kinds of data"
                hint = "give each model separate data, with `on NAME`"
                raise InputError(message, self.declaration_spans[name], hint)
        return readers[first_name]
