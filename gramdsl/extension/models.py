"""The base classes of model families and of their fitted models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, override

import numpy as np

from gramdsl.data.contracts import Reader
from gramdsl.data.observations import Observations
from gramdsl.errors import ContractError, InputError, Source, locate_definition
from gramdsl.execution.work import Work
from gramdsl.extension.draws import Draws
from gramdsl.extension.result_validation import validate_type
from gramdsl.extension.sections import Section
from gramdsl.extension.structure import Structure
from gramdsl.extension.validated_methods import wrap_family_methods, wrap_model_methods
from gramdsl.options import Options
from gramdsl.wording import format_command

if TYPE_CHECKING:
    from gramdsl.extension.registry import Registry

SCORE_TOLERANCE = 0.01  # nats
UNSUPPORTED_KEY = "unsupported"  # in a prediction that has null values, the reason


@dataclass(frozen=True)
class ScoreBounds:
    """The `lower` and `upper` bounds on the natural log probability of each distinct sequence."""

    lower: np.ndarray
    upper: np.ndarray
    operation_count: float = 0  # spent on search that `Model.scoring_work` cannot predict, in the same units

    @property
    def is_lower_bound(self) -> np.ndarray:
        """For each sequence, whether its true score may exceed `lower` by more than `SCORE_TOLERANCE`."""
        return np.asarray(self.upper > self.lower + SCORE_TOLERANCE)


class Model[DataT: Observations = Any](ABC):
    """A fitted distribution over the sequences of a `Dataset`, or over the outputs of a `RowTable`.

    A subclass sets `family` to the instance that fitted it and `alphabet` to the symbols that it can
    generate, and implements the abstract methods. Further commands become available if it defines the methods
    of a capability, such as `ConvertsToAutomaton`. All logarithms are natural.
    """

    family: Family
    alphabet: tuple[str, ...]

    @override
    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        wrap_model_methods(cls)

    @abstractmethod
    def log_probabilities(self, data: DataT) -> np.ndarray:
        """Return an array with the log probability of each distinct item of `data`, ignoring its count.

        `data` has its own alphabet, whose order may differ from the model's and which may include unseen
        symbols. An impossible item scores `-inf`, never NaN. A score includes the end of the sequence, and
        must not depend on the other items. For a table, it is the probability of the output given the inputs.
        """

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return the model's metrics and parameters as a JSON-serializable dict, for `--json`.

        `log_likelihood`, the total over the training data with counts, is required. Models are ranked by the
        first that they have of `description_length` (nats), `bic`, `log_posterior` and `log_likelihood`. An
        optional `status` is a `FitStatus` value. An insufficient fit may give `usable_fraction`, the fraction
        that it did of the work that a usable fit takes. A loaded model must return the same dict.
        """

    @abstractmethod
    def describe(self) -> Iterable[Section]:
        """Return the sections that a run prints for this model. The last should show the model itself."""

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """Return a JSON-serializable dict from which `Family.load` restores this model.

        It must include the family's options and everything that `summary` and `report` show, because `load`
        has no access to the data or to other files.
        """

    def compute_score_bounds(self, data: DataT) -> ScoreBounds:
        """Return bounds on the true log probability of each distinct item of `data`.

        By default both bounds are `log_probabilities(data)`. A model that cannot always score exactly
        overrides this, and its inexact scores are then labelled as lower bounds.
        """
        log_probabilities = self.log_probabilities(data)
        return ScoreBounds(log_probabilities, log_probabilities)

    def report(self, data: DataT | None) -> Iterable[Section]:
        """Return the sections for `gramdsl report`, which by default are those of `describe`.

        It is called on a model that `Family.load` restored. `data` is the excerpt that the run directory
        stores, or None if it stores no data.
        """
        return self.describe()

    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        """Estimate the number of operations that scoring takes, for a sequence of each of `lengths`.

        The core scores a subsample when the total would be too large. The default is linear in the length;
        override it if scoring is slower.
        """
        return np.asarray(lengths + 1.0)

    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        """Return `count` independent sequences from the model, each as a tuple of symbols.

        `generator` must be the only source of randomness. A model of sequences overrides this; the default
        raises `InputError`.
        """
        if not self.family.reader():
            raise InputError(f"a `{self.family.name}` model cannot draw sequences")
        predict, posterior = format_command("predict"), format_command("posterior", "draws")
        hint = t"{predict} gives its outputs for some, and {posterior} its programs"
        raise InputError("this model needs inputs", hint=hint)

    def predict(self, data: DataT) -> list[dict[str, Any]]:
        """Return a JSON-serializable dict for each distinct row of the table `data`.

        `output` is the most probable output, and every other key becomes a column of the result. A value that
        the fit cannot support is None, with the reason under the key `unsupported`. The default raises
        `InputError`, since a model of sequences has no inputs.
        """
        raise InputError(
            f"a `{self.family.name}` model of sequences has no inputs to predict from",
            hint=t"try {format_command('score')}",
        )

    def draws(self) -> Draws | None:
        """Return the model's posterior sample, or None if it has none."""
        return None

    def structure(self) -> Structure | None:
        """Return what the model's form proves about its language, or None if only a conversion shows it."""
        return None

    def unsmoothed(self) -> Model:
        """Return the model without the smoothing that gives every sequence a positive probability.

        It determines which sequences count as covered. A model with no smoothing returns `self`.
        """
        return self


class Written(ABC):
    """The base class of a block that defines a distribution without being fitted.

    `score`, `sample` and `data d = sample(...)` accept such a block by its `name`. `noun` describes the
    accepted blocks in error messages.
    """

    noun: ClassVar[str] = "a grammar, automaton or hmm"
    name: str

    @abstractmethod
    def model(self) -> Model:
        """Return the distribution that the block declares, or raise `InputError` if it has none."""


class Family[DataT: Observations = Any](Options, ABC):
    """A kind of model. A subclass is a frozen dataclass with a `name`, whose fields are its options.

    Its data is a `Dataset`, or a `RowTable` if `reader` returns a reader of tables. To fit a model, the core
    calls `prepare`, and then the function that `prepare` returned. It does so on the same instance for each
    fold and group.

    If `is_baseline` is true, the family is fitted with its default options whenever a spec compares models.
    `is_finite_state` declares that all its models are regular; a verdict needs one family that is
    finite-state and one that is not. `is_endless` declares an anytime search, which uses its whole budget and
    is therefore fitted after the other families.
    """

    is_baseline: ClassVar[bool] = False
    is_finite_state: ClassVar[bool] = False
    is_endless: ClassVar[bool] = False

    @override
    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        wrap_family_methods(cls, validate_model)

    def appetite(self, data: DataT) -> float:
        """Return the positive weight of this family when the time for `data` is divided among families."""
        return 1.0

    def searches_structure(self) -> bool:
        """Return whether a fit searches for a structure, and does not only fit a declared one's weights."""
        return True

    def why_incomparable(self) -> str | None:
        """Return the reason if the probabilities of all sequences of all lengths can sum to more than 1.

        A spec that compares such a model with others is rejected with this reason. Otherwise return None.
        """
        return None

    def reader(self) -> Reader | None:
        """Return the reader for data whose reader the spec does not name.

        None means that the data is sequences, in a format that is detected. A family of models with inputs
        and outputs returns a reader of tables.
        """
        return None

    def check(self, data: DataT) -> None:
        """Raise `InputError` if the family cannot be fitted to `data`.

        `gramdsl check` calls this, so it must be fast and must not compile kernels. A run does not call it,
        so `prepare` should.
        """

    @abstractmethod
    def prepare(self, data: DataT) -> Callable[[Work], Model]:
        """Compile every kernel, and return the function that fits a model to `data`.

        Only that function counts against the time budget. It receives a `Work`, which provides the budget,
        the random generator, threads and checkpoints. When `work.is_over`, it must promptly return its best
        model so far. With the same seed and step budget, it must return the same model on any number of
        threads.
        """

    @classmethod
    @abstractmethod
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        """Restore a model from `saved`, which is the result of `Model.save` after a JSON round trip.

        The model must have the same scores and summary as the original. `registry` looks up other plugin
        items by name. `saved` comes from a file that may be corrupt or untrusted: never execute it, and raise
        `ValueError` if it is invalid.
        """

    def parse_model(self, source: Source, alphabet: tuple[str, ...] | None, data: DataT | None) -> Model:
        """Return the model of the program text in `source`, with its metrics computed on `data` if set.

        If `alphabet` is None, the model's alphabet is the symbols of the program and of `data`. A family
        accepts `--program` only if it overrides this; the default raises `InputError`.
        """
        raise InputError(f"a `{self.name}` model cannot be typed as a program")


def validate_model(model: Any) -> None:
    """Require that `model`, which a family has fitted or loaded, is a `Model` with its two attributes."""
    validate_type(model, Model, "a `Model`")
    alphabet = getattr(model, "alphabet", None)
    if not isinstance(getattr(model, "family", None), Family):
        requirement = "a `family`: the instance of `Family` that fitted it"
    elif not isinstance(alphabet, Collection) or not all(isinstance(symbol, str) for symbol in alphabet):
        requirement = "an `alphabet`: a tuple of its symbols, each a str"
    else:
        return
    raise ContractError(f"`{type(model).__name__}` must have {requirement}", locate_definition(type(model)))
