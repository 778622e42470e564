"""The base classes of the parts of a program search: likelihoods, priors and samplers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, override

import numpy as np

from gramdsl.data.row_table import InputData
from gramdsl.execution.work import State
from gramdsl.extension.draws import Chain
from gramdsl.options import Options
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.machine import Machine
from gramdsl.runtime.posterior import Posterior
from gramdsl.runtime.rows import Rows
from gramdsl.runtime.signature import Signature
from gramdsl.runtime.tables import Program, Tables


class Scorer(Protocol):
    """A `Struct` that scores programs on one data set. Each thread has its own, which may hold buffers."""

    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of all the data, with counts.

        It must be an `@entry` method. The result is `-inf` for impossible data, is never NaN, and must not
        depend on the programs that were scored before.
        """

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct observation.

        Weighted by the counts, they sum to `log_likelihood(machine)`. It may be plain Python.
        """


class TypedRows(NamedTuple):
    """The data of a `RowLikelihood`: the encoded `rows`, and the `signature` of the programs."""

    rows: Rows
    signature: Signature


class Likelihood[DataT = Any](Options, ABC):
    """A noise model, which gives the probability of the data given the outputs of a program.

    A subclass is a frozen dataclass with a `name`, whose fields are its options. Its probabilities over all
    possible observations must sum to at most 1. `has_inputs` declares that its scorer sets `Machine.inputs`
    before each run.
    """

    has_inputs: ClassVar[bool] = False

    def check(self, signature: Signature) -> None:
        """Raise `ValueError` if programs with `signature` cannot be scored. Checking a spec calls it."""

    def settings(self) -> list[Likelihood]:
        """Return a copy of this likelihood for each candidate value of its `auto` options.

        The list must not be empty. After the search, the candidate under which the best program has the
        highest likelihood is selected. The default is `[self]`.
        """
        return [self]

    @abstractmethod
    def prepare(self, data: DataT, alphabet_size: int, limits: Limits) -> Callable[[], Scorer]:
        """Return a function that creates a new `Scorer` of `data`. It is called once for each thread.

        Programs output only the symbols below `alphabet_size`. Any higher index in `data` is an unseen
        symbol, which must still be scored. `limits` bounds the runs of a program and the sizes of its
        outputs.
        """


class RowLikelihood(Likelihood[TypedRows]):
    """A noise model for a program with inputs, which scores the rows of a table.

    A subclass implements `scorer` instead of `prepare`. If `has_output` is false, the table has only inputs,
    and the first input is the observation.
    """

    has_inputs = True
    has_output: ClassVar[bool] = True

    @abstractmethod
    def scorer(self, rows: Rows, signature: Signature) -> Scorer:
        """Return a new `Scorer` of `rows`, for one thread and programs with `signature`.

        Its `log_probabilities` has one value for each of `rows.observations`.
        """

    def settled(self, rows: Rows, signature: Signature, machine: Machine) -> RowLikelihood:
        """Return this likelihood with every `auto` option estimated from the training `rows`.

        It is called after the search, with the best program loaded in `machine`. The result is stored with
        the model and scores new data. The default is `self`.
        """
        return self

    def get_noise_scale(self) -> float:
        """Return the typical error of an observed real number, or 0 if that is unknown."""
        return 0.0

    def why_not_random(self) -> str | None:
        """Return the reason if programs with random choices cannot be scored, and otherwise None.

        A spec whose grammar has random primitives is rejected with this reason.
        """
        return None

    def why_impossible(self, word: int) -> str | None:
        """Return the reason if the encoded first input `word` cannot be an observation, and otherwise None.

        It applies only if `has_output` is false. Data with such a row is rejected with this reason.
        """
        return None

    @override
    def prepare(self, data: TypedRows, alphabet_size: int, limits: Limits) -> Callable[[], Scorer]:
        return partial(self.scorer, data.rows, data.signature)


class Prior(Options, ABC):
    """A distribution over the derivations of a hypothesis grammar.

    A subclass is a frozen dataclass with a `name`, whose fields are its options.
    """

    @abstractmethod
    def bind(self, tables: Tables) -> Callable[[Program], float]:
        """Return an `@entry` method that gives the log probability of a derivation under `tables`.

        It is called once for each thread. The probabilities of all derivations must sum to at most 1, and
        none may depend on the derivations that were scored before.
        """


class Sampler(Options, ABC):
    """A search over programs. A subclass is a frozen dataclass with a `name`, whose fields are its options.

    Everything that persists between calls is in the `State`, a dict of numeric NumPy arrays. The core copies
    it between threads and processes, and saves it in checkpoints.

    `is_exact` declares that the sampler targets the posterior. If it is false, the sampler only optimizes,
    and its programs are ranked by description length. If `is_random` is false, one run is sufficient.
    """

    is_exact: ClassVar[bool] = True
    is_random: ClassVar[bool] = True

    def keeps_draws(self, data: InputData) -> bool:
        """Return whether the sampler stores posterior draws for `data`.

        If so, it gets a few long runs instead of restarts, and must implement `draws_of`.
        """
        return False

    def is_finished(self, state: State) -> bool:
        """Return whether further steps would leave `state` unchanged. It is called only if `keeps_draws`."""
        return False

    def factor_counts(self, allowed: range) -> range:
        """Return the factor counts, out of `allowed`, that this sampler searches. The default is all."""
        return allowed

    @abstractmethod
    def start(self, posterior: Posterior, data: InputData) -> State:
        """Return the initial state of one run on `posterior`, which scores programs on `data`."""

    @abstractmethod
    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        """Make `steps` proposals, and update the arrays of `state` in place.

        Report each candidate for the best program to `posterior.visit`, with its true log posterior.
        `generator` must be the only source of randomness, and two calls must equal one call with the sum of
        their `steps`. Successive calls may receive different `posterior` objects, on different threads.
        """

    def check_state(self, state: State, check_program: Callable[[np.ndarray, int], None]) -> None:
        """Raise `ValueError` if `state`, from a checkpoint, could make a kernel index out of bounds.

        The shapes of its arrays are already validated. `check_program(nodes, size)` raises that error unless
        the first `size` of `nodes` are a complete derivation.
        """

    def draws_of(self, state: State) -> Chain | None:
        """Return the draws of the run with `state`, or None. It is called only if `keeps_draws` is true."""
        return None

    def diagnostics(self, state: State) -> dict[str, list[float]]:
        """Return named columns of statistics for `state`. Each column has one value for each chain."""
        return {}

    def traces(self, state: State) -> tuple[list[int], list[list[float]]]:
        """Return `(proposal_counts, log_posteriors)` for the trace plot of `state`.

        `log_posteriors` has a list for each chain, with one value for each of `proposal_counts`.
        """
        return [], []
