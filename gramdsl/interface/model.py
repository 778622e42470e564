"""The Python API's model, which scores, predicts and samples."""

from functools import cached_property, partial
from typing import Any, override

import numpy as np

from gramdsl.data.contracts import Reader
from gramdsl.data.in_memory import InMemoryData
from gramdsl.data.row_table import InputData
from gramdsl.data.writing import format_lines
from gramdsl.errors import InputError, format_list
from gramdsl.extension import models
from gramdsl.extension.capabilities import Recognizes
from gramdsl.extension.language import Language
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.interface.arguments import MAX_DRAWS, validate_integer
from gramdsl.interface.data import DataLike, convert_to_data
from gramdsl.interface.decorators import public_api
from gramdsl.interface.display import Displayable
from gramdsl.interface.draws import Draws
from gramdsl.interface.queries import ModelQueries
from gramdsl.interface.row_results import Predictions
from gramdsl.interface.scores import Scores
from gramdsl.interface.selected_model import SelectedModel
from gramdsl.interface.selection import ModelOrigin
from gramdsl.interface.time_hints import DEFAULT_SUGGESTED_SECONDS, SuggestSeconds
from gramdsl.logs import LOG
from gramdsl.report.data_summary import describe_data
from gramdsl.report.outline import SectionGroup, build_sections_safely


class Model(ModelQueries, Displayable):
    """A run's fitted model, a model that a spec's block declares, or a program parsed from text."""

    def __init__(
        self,
        origin: ModelOrigin,
        registry: Registry,
        is_fitted: bool = False,
        suggest_seconds: SuggestSeconds = lambda: DEFAULT_SUGGESTED_SECONDS,
    ) -> None:
        self._suggest_seconds = suggest_seconds
        self._origin = origin
        self._registry = registry
        self._is_fitted = is_fitted
        self.name = origin.selected.name

    @classmethod
    def from_selection(cls, selected: SelectedModel, registry: Registry) -> Model:
        """Wrap the model or block `selected`, which a command selected."""
        return cls(
            ModelOrigin.from_selection(selected), registry, is_fitted=isinstance(selected.item, models.Model)
        )

    @cached_property
    @override
    def language(self) -> Language:
        """The model's strings, as an automaton or a grammar if it converts to one."""
        return Language(self.name, self._origin.block or self.inner)

    @property
    def inner(self) -> models.Model:
        """The `gramdsl.api.Model` that the family created."""
        return self._origin.build_model()

    @property
    def family(self) -> str:
        """The name of the model's family."""
        if isinstance(self._origin.block, Recognizes):
            return str(self._origin.block.classify_formalism()["class"])
        item = self._origin.selected.item
        return item.name if isinstance(item, models.Family) else self.inner.family.name

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The symbols that the model can generate."""
        return self.inner.alphabet

    def summary(self) -> dict[str, Any]:
        """Return the metrics and parameters, as under `models` in `gramdsl run --json`."""
        return self.inner.summary()

    @public_api
    def score(self, data: DataLike, *, unsmoothed: bool = False) -> Scores:
        """Score each row of `data`, which is read and prepared as the training data was."""
        dataset = self._read_data(data)
        subsets = [(slice(None), dataset, self._origin.build_model(dataset))]
        return Scores(dataset, subsets, unsmoothed, self._origin.program is not None)

    @public_api
    def predict(self, data: DataLike) -> Predictions:
        """Return the posterior prediction of the output for each row of the table `data`."""
        dataset = self._read_data(data)
        return Predictions(
            dataset, [(slice(None), dataset, self._origin.build_model(dataset))], self._suggest_seconds
        )

    @public_api
    def draws(self) -> Draws:
        """Return the posterior over programs, or raise `InputError` if the model has none."""
        posterior = self.inner.draws()
        if not posterior:
            hint = "fit programs with `sampler: tempering(draws: 1000)` or `sampler: enumerate`"
            raise InputError(f"the model `{self.name}` kept no draws", hint=hint)
        return Draws(posterior, self._suggest_seconds)

    @public_api
    def sample(self, n: int = 10, *, seed: int | None = None) -> list[tuple[str, ...]]:
        """Sample `n` sequences, each as a tuple of symbols."""
        generator = np.random.default_rng(None if seed is None else validate_integer("seed", seed, 0))
        return self.inner.sample(validate_integer("n", n, 0, MAX_DRAWS), generator)

    def lines(self, sequences: list[tuple[str, ...]]) -> list[str]:
        """Format `sequences` as lines of text, with the separator of the training data."""
        split = self._origin.selected.split(self.alphabet)
        return format_lines(sequences, split, set().union(*sequences), self._registry.get_items(Reader))

    @override
    def _read_data(self, data: DataLike) -> InputData:
        data = convert_to_data(data, self._registry)
        content = data._resolved_content
        dataset = self._origin.selected.read(content, self._origin.alphabet or (), data._read_options)
        name = content.name if isinstance(content, InMemoryData) else format_list(map(str, content), 3)
        LOG.info(describe_data(name, dataset))
        return dataset

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        title = f"Model {self.name}"
        if self.family != self.name:
            title += f" ({self.family})"
        if self._origin.program:
            return SectionGroup("", title, [Section("", self._origin.program.text)])
        if not self._is_fitted:
            return SectionGroup("", title, [], f"As written, with {len(self.alphabet):,} symbols.")
        build_sections = partial(self.inner.report, None) if is_rich else self.inner.describe
        return SectionGroup(
            "", title, build_sections_safely(f"The description of {self.name}", build_sections)
        )
