"""Posterior samples: the chain of one sampler run, and the combined result of a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gramdsl.atomic import write_output_file
from gramdsl.errors import InputError

INSTALL_HINT = 'in the clone: pip install ".[arviz]"'


@dataclass(frozen=True)
class Chain:
    """The draws of one run of a sampler, in order and without the warm-up.

    `log_priors` and `log_likelihoods` have one value for each of `derivations`.
    """

    derivations: Sequence[np.ndarray]  # each is an array of `Node`s
    log_priors: np.ndarray
    log_likelihoods: np.ndarray
    log_evidence: float | None = None  # an estimate of the log of the sum of prior × likelihood
    is_enumeration: bool = False  # whether the derivations are distinct, and weighted by their posteriors
    metrics: Mapping[str, int] = field(default_factory=dict)  # named counts, summed over runs


@dataclass(frozen=True)
class Draws:
    """A model's posterior over programs, with the chains and diagnostics that support it."""

    programs: Sequence[str]  # the distinct texts, most probable first
    probabilities: np.ndarray  # of each of `programs`
    chains: np.ndarray  # by run and draw, an index into `programs`. Empty for an enumeration
    statistics: Mapping[str, np.ndarray]  # by run and draw: `log_prior`, `log_likelihood` and `nodes`
    metrics: Mapping[str, Any]  # such as `log_evidence`, `r_hat`, `effective_size` and `round_trips`
    templates: Sequence[str] = ()  # each program with `?` for its sampled constants, if any program has one
    unsupported_reason: str | None = None  # why `probabilities` cannot be trusted

    def pool_by_template(self) -> dict[str, float]:
        """Return the total probability of each template, highest first, or else of each program.

        Programs that differ only in sampled constants share a template, since no real value is sampled twice.
        """
        totals = defaultdict[str, float](float)
        for text, probability in zip(
            self.templates or self.programs, self.probabilities.tolist(), strict=True
        ):
            totals[text] += probability
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def sample(self, count: int, seed: int | None = None) -> list[str]:
        """Sample `count` programs with replacement, in proportion to `probabilities`."""
        weights = self.probabilities / self.probabilities.sum()
        indices = np.random.default_rng(seed).choice(len(weights), count, p=weights)
        return [self.programs[index] for index in indices]

    def to_arviz(self) -> Any:
        """Return the chains as an `xarray.DataTree`, or raise `InputError` if there are none.

        Its groups are `posterior`, `sample_stats` and `constant_data`.
        """
        if not self.chains.size:
            raise InputError("these programs were enumerated, so there are no chains to export")
        try:
            import h5netcdf  # noqa: F401
            import xarray
        except ImportError:
            raise InputError("exporting to ArviZ needs the `arviz` extra", hint=INSTALL_HINT) from None
        axes = {"chain": np.arange(len(self.chains)), "draw": np.arange(self.chains.shape[1])}
        posterior = {
            name: (list(axes), values) for name, values in {"program": self.chains, **self.statistics}.items()
        }
        log_posteriors = self.statistics["log_prior"] + self.statistics["log_likelihood"]
        groups = {
            "posterior": xarray.Dataset(posterior, axes),
            "sample_stats": xarray.Dataset({"lp": (list(axes), log_posteriors)}, axes),
            "constant_data": xarray.Dataset({"text": ("program", np.array(self.programs, object))}),
        }
        return xarray.DataTree.from_dict(groups)

    def save_for_arviz(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the chains to `path` as NetCDF, which `arviz.from_netcdf` reads."""
        write_output_file(path, self.to_arviz().to_netcdf(engine="h5netcdf"), overwrite=overwrite)
