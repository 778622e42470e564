"""This module defines a posterior over programs as a model stores it: weighted derivations, and chains."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramdsl.algorithms.convergence import MIN_DRAWS
from gramdsl.api import Draws, InputError, Node, Section
from gramdsl.compiler.expressions import Application, Constant, Expression, Hole
from gramdsl.compiler.grammar import Grammar
from gramdsl.extension.cells import build_table
from gramdsl.extension.status import FitStatus

NODE_PATTERN = re.compile(r"[0-9]{1,9}(:-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?)?")
MAX_USABLE_R_HAT = 1.2  # above it, no probability of a program and no interval is given
MAX_STORED_PROBABILITY = 2  # exclusive. It leaves room for rounding error above 1


@dataclass(frozen=True)
class EnsembleMember:
    """One derivation in a posterior. The field names are stored keys."""

    factors: int
    derivation: str  # each node's rule index, followed by `:` and its constant if it has one
    log_prior: float
    log_likelihood: float

    @classmethod
    def from_nodes(
        cls, factor_count: int, nodes: np.ndarray, log_prior: float, log_likelihood: float
    ) -> EnsembleMember:
        pairs = nodes[["rule", "constant"]].tolist()
        tokens = (f"{rule}:{constant!r}" if constant else str(rule) for rule, constant in pairs)
        return cls(factor_count, " ".join(tokens), float(log_prior), float(log_likelihood))

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> EnsembleMember:
        """Parse a stored member. Raise `ValueError` if its derivation is malformed."""
        derivation = str(saved["derivation"])
        if not all(map(NODE_PATTERN.fullmatch, derivation.split())):
            raise ValueError("a derivation must consist of rule indices and constants")
        log_prior, log_likelihood = float(saved["log_prior"]), float(saved["log_likelihood"])
        return cls(int(saved["factors"]), derivation, log_prior, log_likelihood)

    @property
    def log_posterior(self) -> float:
        return self.log_prior + self.log_likelihood

    @property
    def has_real_constants(self) -> bool:
        return ":" in self.derivation

    def decode_nodes(self, grammar: Grammar, max_nodes: float = math.inf) -> np.ndarray:
        """Return the derivation's nodes, validated against `grammar` and `max_nodes` for use in kernels."""
        tokens = (token.partition(":") for token in self.derivation.split())
        records = [(int(rule), 0, float(constant or 0)) for rule, _, constant in tokens]
        nodes = np.array(records, Node.array(0).dtype)
        if not 0 < grammar.measure_derivation(nodes) <= max_nodes:
            raise InputError(
                "a stored program is not a derivation of its grammar: the run directory is damaged"
            )
        return nodes


@dataclass(frozen=True)
class Ensemble:
    """A posterior over derivations, with the diagnostics of the sampler that produced it."""

    members: list[EnsembleMember]
    probabilities: list[float]
    # For each run with the most probable factor count, its draws as indices into `members`:
    chains: list[list[int]] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_members(cls, members: list[EnsembleMember]) -> Ensemble:
        """Return the posterior restricted to `members`, and renormalised."""
        return cls(members, normalize_log_weights([member.log_posterior for member in members]).tolist())

    @property
    def has_converged(self) -> bool:
        """Whether the enumeration finished, or the runs passed their diagnostics."""
        return bool(self.metrics.get("finished") or self.metrics.get("mixed"))

    def compute_chain_statistics(self) -> dict[str, np.ndarray]:
        """Return the log prior, log likelihood and node count, each indexed by run and draw."""
        columns = {
            "log_prior": [member.log_prior for member in self.members],
            "log_likelihood": [member.log_likelihood for member in self.members],
            "nodes": [member.derivation.count(" ") + 1 for member in self.members],
        }
        member_indices = np.array(self.chains, int)
        return {name: np.array(column)[member_indices] for name, column in columns.items()}

    def find_unsupported_reason(self, status: str | None) -> str | None:
        """Return why no probability may be computed from this posterior, given its search's `status`."""
        if self.metrics.get("finished") is False:
            return "the enumeration did not finish"
        if status == FitStatus.INSUFFICIENT or (self.chains and len(self.chains[0]) < MIN_DRAWS):
            return "the sampler made too few proposals"
        return None

    def find_disagreement(self) -> str | None:
        """Return a description of R-hat, if it shows that the runs sampled different distributions."""
        r_hat = self.metrics.get("r_hat", 1) or math.inf  # infinity is stored as null
        return f"the sampler's runs disagree (R-hat {r_hat:.2f})" if r_hat > MAX_USABLE_R_HAT else None

    def build_draws(self, get_grammar: Callable[[int], Grammar], status: str | None) -> Draws:
        """Return the posterior over program texts, summing the derivations of each text.

        `get_grammar` maps a factor count to its grammar, and `status` is that of the search.
        """
        grammars = {count: get_grammar(count) for count in {member.factors for member in self.members}}
        member_texts, templates = [], {}
        totals = defaultdict[str, float](float)
        for member, probability in zip(self.members, self.probabilities, strict=True):
            grammar = grammars[member.factors]
            nodes = member.decode_nodes(grammar)
            text = grammar.decode_derivation(nodes).text
            member_texts.append(text)
            totals[text] += probability
            templates[text] = format_template(grammar, nodes) if nodes["constant"].any() else text
        programs = sorted(totals, key=lambda text: -totals[text])
        indices = {text: index for index, text in enumerate(programs)}
        return Draws(
            programs,
            probabilities=np.array([totals[text] for text in programs]),
            chains=np.array([indices[text] for text in member_texts])[np.array(self.chains, int)],
            statistics=self.compute_chain_statistics(),
            metrics=self.metrics,
            templates=[templates[text] for text in programs],
            unsupported_reason=self.find_unsupported_reason(status) or self.find_disagreement(),
        )

    def build_section(self) -> Section:
        """Return a section with the metrics, and a warning if they show that the posterior is unreliable."""
        text = ""
        if disagreement := self.find_disagreement():
            text = f"No probabilities are given, since {disagreement}. Allow more time."
        elif self.metrics.get("mixed") is False:
            text = "The runs have not mixed, so the evidence is imprecise. Allow more time."
        elif self.metrics.get("finished") is False:
            text = "The enumeration did not finish, so no probabilities are given. Lower `nodes`."
        return Section("The posterior", text, build_table([self.metrics]))

    def save(self) -> dict[str, Any]:
        """Return the JSON that `load` reads."""
        return {
            "members": [
                vars(member) | {"probability": probability}
                for member, probability in zip(self.members, self.probabilities, strict=True)
            ],
            "chains": [" ".join(map(str, chain)) for chain in self.chains],
            "figures": self.metrics,
        }

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Ensemble:
        """Parse the result of `save`. Raise `ValueError` if `saved` is not a valid posterior."""
        members = list(map(EnsembleMember.load, saved["members"]))
        probabilities = [float(member["probability"]) for member in saved["members"]]
        chains = [list(map(int, chain.split())) for chain in saved["chains"]]
        if not (
            0 <= min(probabilities) <= max(probabilities) < MAX_STORED_PROBABILITY and any(probabilities)
        ):
            raise ValueError("the posterior's probabilities are not a distribution")
        if np.max(chains, initial=0) >= len(members):
            raise ValueError(f"a chain's program index must be below {len(members)}")
        return cls(members, probabilities, chains, dict(saved["figures"]))


def format_template(grammar: Grammar, nodes: np.ndarray) -> str:
    """Return the text of the derivation `nodes` with `?` for each constant that was sampled from a range."""

    def mask_constants(expression: Expression) -> Expression:
        match expression:
            case Application(operator, arguments):
                return Application(operator, tuple(map(mask_constants, arguments)))
            case Constant(value=float() as value) if math.isnan(value):
                return Hole("?")
        return expression

    marked_nodes = nodes.copy()
    marked_nodes["constant"] = math.nan  # only the rules that sample a constant read it
    program = grammar.decode_derivation(marked_nodes)
    return replace(program, bodies=tuple(map(mask_constants, program.bodies))).text


def normalize_log_weights(log_weights: Sequence[float]) -> np.ndarray:
    """Return probabilities that are proportional to the exponentials of `log_weights`."""
    return np.asarray(np.exp(np.array(log_weights) - np.logaddexp.reduce(log_weights)))
